import { Injectable } from '@nestjs/common';
import { type HealthIndicatorResult, HealthIndicatorService } from '@nestjs/terminus';
import ms from 'ms';
import { StampedeCache } from '#cache';
import { DatabaseReach } from '../database/reach.js';
import { OutboxRelay } from '../outbox/outbox-relay.js';
import { Settings } from '../settings/settings.js';
import { trendingCache } from '../trending/trending.caches.js';
import { Warmer } from '../trending/warmer.js';

/**
 * A pod is ready once it can serve every window, or has tried for one load timeout. After that,
 * trouble is only "degraded": it would hit all pods alike, and a stale answer is better than none.
 *
 * Each check reads what the pod already knows, so a probe never waits for a server.
 */
@Injectable()
export class Readiness {
  private readonly windows: string[];
  private startingUntil: number;

  constructor(
    private readonly indicators: HealthIndicatorService,
    private readonly cache: StampedeCache,
    private readonly relay: OutboxRelay,
    private readonly reach: DatabaseReach,
    private readonly warmer: Warmer,
    settings: Settings,
  ) {
    this.windows = settings.windows.map(({ name }) => name);
    this.startingUntil = performance.now() + ms(settings.trending.loadTimeout);
  }

  trending(): HealthIndicatorResult {
    const indicator = this.indicators.check('trending');
    const held = new Map(
      this.windows.map((window) => [window, this.cache.peek(trendingCache, { window })]),
    );
    const missing = this.windows.filter((window) => !held.get(window));
    const awaited = this.windows.filter(
      (window) => missing.includes(window) || !this.warmer.hasPrepared(window),
    );
    if (awaited.length > 0 && performance.now() < this.startingUntil) {
      return indicator.down(`Loading the ranking of ${awaited.join(', ')}.`);
    }
    this.startingUntil = -Infinity;
    if (missing.length > 0)
      return indicator.degraded(`There is no ranking of ${missing.join(', ')} to serve.`);

    const stale = this.windows.filter((window) => held.get(window)!.stale);
    const ageSeconds = Math.round(
      Math.max(...[...held.values()].map((each) => each!.ageMs)) / 1000,
    );
    return stale.length > 0
      ? indicator.degraded({ message: `The ranking of ${stale.join(', ')} is stale.`, ageSeconds })
      : indicator.up({ ageSeconds });
  }

  redis(): HealthIndicatorResult {
    return this.reachable('redis', this.cache.isConnected);
  }

  postgres(): HealthIndicatorResult {
    const cause = this.reach.isAtStandby ? 'It is a standby, not the primary.' : undefined;
    return this.reachable('postgres', this.relay.reachesPostgres, cause);
  }

  private reachable(server: string, answers: boolean, cause?: string): HealthIndicatorResult {
    const indicator = this.indicators.check(server);
    return answers ? indicator.up() : indicator.degraded(cause ?? 'It does not answer.');
  }
}

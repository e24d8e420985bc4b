import { Injectable } from '@nestjs/common';
import { type HealthIndicatorResult, HealthIndicatorService } from '@nestjs/terminus';
import ms from 'ms';
import { StampedeCache } from '#cache';
import { OutboxRelay } from '../outbox/outbox-relay.js';
import { Settings } from '../settings/settings.js';
import { EVERY_WINDOW, trendingCache } from '../trending/trending.caches.js';

/**
 * A pod is ready once it holds the home-page block of each window, or has tried for one load
 * timeout. After that, trouble is only "degraded": it would hit all pods alike, and a stale answer
 * is better than none.
 *
 * Each check reads what the pod already knows, so a probe never waits for a server.
 */
@Injectable()
export class Readiness {
  private startingUntil: number;

  constructor(
    private readonly indicators: HealthIndicatorService,
    private readonly cache: StampedeCache,
    private readonly relay: OutboxRelay,
    settings: Settings,
  ) {
    this.startingUntil = performance.now() + ms(settings.trending.loadTimeout);
  }

  trending(): HealthIndicatorResult {
    const indicator = this.indicators.check('trending');
    const blocks = EVERY_WINDOW.flatMap((args) => this.cache.peek(trendingCache, args) ?? []);
    if (blocks.length < EVERY_WINDOW.length) {
      return performance.now() < this.startingUntil
        ? indicator.down('Loading the home-page block.')
        : indicator.degraded('There is no home-page block to serve.');
    }
    this.startingUntil = -Infinity;
    const ageSeconds = Math.round(Math.max(...blocks.map(({ ageMs }) => ageMs)) / 1000);
    return blocks.some(({ stale }) => stale)
      ? indicator.degraded({ message: 'The home-page block is stale.', ageSeconds })
      : indicator.up({ ageSeconds });
  }

  redis(): HealthIndicatorResult {
    return this.reachable('redis', this.cache.isConnected);
  }

  postgres(): HealthIndicatorResult {
    return this.reachable('postgres', this.relay.reachesPostgres);
  }

  private reachable(server: string, answers: boolean): HealthIndicatorResult {
    const indicator = this.indicators.check(server);
    return answers ? indicator.up() : indicator.degraded('It does not answer.');
  }
}

import { Injectable, Logger } from '@nestjs/common';
import ms from 'ms';
import { Counter, Gauge, Registry } from 'prom-client';
import { type Peeked, StampedeCache } from '#cache';
import { type LogThrottle, logThrottle } from '#cache/log-throttle.js';
import { Settings } from '../settings/settings.js';
import type { TrendingWindow } from '../settings/windows.js';
import type { HomeRanking } from './rankings.js';
import { trendingCache } from './trending.caches.js';

type Held = Peeked<HomeRanking>;

/** Tells operators of each window by its name. One that this pod does not hold has no figures. */
@Injectable()
export class TrendingMetrics {
  private readonly logger: Logger = new Logger('Trending');
  private readonly throttled: LogThrottle = logThrottle();
  private readonly failures: Counter;

  constructor(cache: StampedeCache, registry: Registry, settings: Settings) {
    const { windows, defaultWindow, trending } = settings;
    const metric = (name: string, help: string, ...more: string[]): Description => ({
      name: `catalog_trending_${name}`,
      help,
      labelNames: ['window', ...more],
      registers: [registry],
    });
    const gauge = (name: string, help: string, read: (held: Held) => number | undefined): Gauge =>
      new Gauge({
        ...metric(name, help),
        collect(): void {
          this.reset();
          for (const { name: window } of windows) {
            const held = cache.peek(trendingCache, { window });
            const value = held && read(held);
            if (value !== undefined) this.set({ window }, value);
          }
        },
      });

    gauge('categories', 'Categories in the ranking.', ({ value }) => value.categories.length);
    gauge('age_seconds', 'Age of the ranking.', ({ ageMs }) => ageMs / 1000);
    gauge(
      'timeout_used_ratio',
      "The share of TRENDING_LOAD_TIMEOUT that the ranking's aggregate took.",
      ({ value: { timing } }) => timing && timing.passMs / ms(trending.loadTimeout),
    );
    this.failures = new Counter(metric('failures_total', 'Rebuilds that failed.'));
    const kept = new Gauge(metric('window_info', 'The windows that this pod keeps.', 'default'));
    for (const window of windows) {
      this.failures.inc({ window: window.name }, 0);
      kept.set({ window: window.name, default: String(window === defaultWindow) }, 1);
    }
  }

  reportFailure({ name }: TrendingWindow, error: unknown): void {
    this.failures.inc({ window: name });
    const write = (): void =>
      this.logger.warn(`The ${name} ranking was not rebuilt. ${String(error)}`);
    this.throttled(write, { kind: name });
  }
}

interface Description {
  readonly name: string;
  readonly help: string;
  readonly labelNames: string[];
  readonly registers: Registry[];
}

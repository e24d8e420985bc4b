import { Injectable } from '@nestjs/common';
import ms from 'ms';
import { StampedeCache } from '#cache';
import { Settings } from '../settings/settings.js';
import { trendingCache } from './trending.caches.js';

const FIRST_DELAY_MS = 500;

/**
 * Spares an empty ranking its fresh time once a sale falls in its window. Sales that do not count
 * leave it empty, so each try waits twice as long as the last.
 */
@Injectable()
export class FirstSales {
  private readonly tries: Map<string, number> = new Map();
  private readonly pending: Set<string> = new Set();

  constructor(
    private readonly cache: StampedeCache,
    private readonly settings: Settings,
  ) {}

  note(sales: readonly { soldAt: string }[]): void {
    const leastAgeMs = Date.now() - Math.max(...sales.map(({ soldAt }) => Date.parse(soldAt)));
    for (const { name, hours, freshMs } of this.settings.windows) {
      if (!this.isEmpty(name)) this.tries.delete(name);
      else if (leastAgeMs < hours * ms('1h')) this.expireSoon(name, freshMs);
    }
  }

  private expireSoon(window: string, mostDelayMs: number): void {
    if (this.pending.has(window)) return;
    const tries = this.tries.get(window) ?? 0;
    this.tries.set(window, tries + 1);
    this.pending.add(window);
    const expire = async (): Promise<void> => {
      this.pending.delete(window);
      if (this.isEmpty(window)) await this.cache.expire(trendingCache, { window });
    };
    const delayMs = Math.min(FIRST_DELAY_MS * 2 ** tries, mostDelayMs);
    setTimeout(() => void expire().catch(() => undefined), delayMs).unref();
  }

  private isEmpty(window: string): boolean {
    return this.cache.peek(trendingCache, { window })?.value.categories.length === 0;
  }
}

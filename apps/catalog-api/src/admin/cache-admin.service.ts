import { BadRequestException, Injectable } from '@nestjs/common';
import { type DefinitionAdmin, StampedeCache } from '#cache';
import { InvalidFieldsException, notFound } from '../http/problem.js';
import { listingCache } from '../listings/listings.cache.js';
import { sellerCache } from '../sellers/sellers.cache.js';
import {
  categoryScoresCache,
  categoryTrendingCache,
  HOME_PAGE,
  trendingCache,
} from '../trending/trending.caches.js';
import { TRENDING_WINDOWS } from '../trending/trending.schemas.js';
import type { Definitions, Inspection, Refreshed } from './cache-admin.schemas.js';
import { recordKey } from './record-key.js';

/** A definition and, unless all its entries are meant, one entry's key. */
type Target = [admin: DefinitionAdmin, key: string | undefined];

const KEYED_BY_ID = new Set([listingCache.name, sellerCache.name]);

const WINDOW = `(${TRENDING_WINDOWS.join('|')})`;

/** A ranking's key ends in its window. Without this check a typo would answer 204 and do nothing. */
const KEY_ENDINGS: Readonly<Record<string, RegExp>> = {
  [trendingCache.name]: new RegExp(`(^|:)${WINDOW}$|:v${trendingCache.version}$`),
  [categoryTrendingCache.name]: new RegExp(`:${WINDOW}$`),
};

@Injectable()
export class CacheAdminService {
  constructor(private readonly cache: StampedeCache) {}

  list(): Definitions {
    return { definitions: this.cache.admin().map((admin) => admin.report()) };
  }

  async inspect(name: string, given?: string): Promise<Inspection> {
    const [admin, key] = this.target(name, given);
    const report = admin.report();
    const notable = new Set([...report.warmKeys, ...report.hotKeys.map((hot) => hot.key)]);
    const keys = key === undefined ? [...notable] : [key];
    return { ...report, entries: await Promise.all(keys.map((each) => admin.inspect(each))) };
  }

  async refresh(name: string, given?: string): Promise<Refreshed> {
    const [admin, key] = this.target(name, given);
    const refreshed = await admin.refresh(key);
    if (refreshed === 0) {
      throw new BadRequestException(
        'Only warmed entries can be refreshed. Expire the others: their next read rebuilds them.',
      );
    }
    // Each category's own ranking must not contradict the new ones. It loads when next asked for.
    if (name === trendingCache.name && key === undefined) {
      await this.invalidate(categoryTrendingCache.name);
    }
    return { refreshed };
  }

  expire(name: string, given?: string): Promise<void> {
    return this.change('expire', name, given);
  }

  invalidate(name: string, given?: string): Promise<void> {
    return this.change('invalidate', name, given);
  }

  private async change(how: 'expire' | 'invalidate', name: string, given?: string): Promise<void> {
    const [admin, key] = this.target(name, given);
    // A category's ranking would otherwise be made again from the same scores.
    const isMadeFromScores = name === categoryTrendingCache.name;
    try {
      if (isMadeFromScores) await this.cache.invalidateAll(categoryScoresCache);
    } finally {
      await admin[how](key);
    }
  }

  private target(name: string, given: string | undefined): Target {
    const admin = this.cache.admin().find((each) => each.name === name) ?? notFound('cache', name);
    if (given === undefined) return [admin, undefined];
    const key = KEYED_BY_ID.has(name) ? recordKey(admin, given) : given.trim();
    if (!(admin.accepts(key) && (KEY_ENDINGS[name]?.test(key) ?? true))) {
      throw new InvalidFieldsException(400, [
        { field: 'key', detail: `is not a key of "${name}"` },
      ]);
    }
    // The home-page block's key leaves its window out.
    const isHomePage = name === trendingCache.name && key === HOME_PAGE.window;
    return [admin, isHomePage ? '' : key];
  }
}

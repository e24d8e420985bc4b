import { BadRequestException, Injectable } from '@nestjs/common';
import { type DefinitionAdmin, StampedeCache } from '#cache';
import { notFound } from '../http/problem.js';
import { Settings } from '../settings/settings.js';
import { categoryTrendingCache, trendingCache } from '../trending/trending.caches.js';
import type { Definitions, Inspection, Refreshed } from './cache-admin.schemas.js';
import { entryKey } from './entry-key.js';

/** A definition and, unless all its entries are meant, one entry's key. */
type Target = [admin: DefinitionAdmin, key: string | undefined];

@Injectable()
export class CacheAdminService {
  constructor(
    private readonly cache: StampedeCache,
    private readonly settings: Settings,
  ) {}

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
    const [admin, key] = this.target(name, given);
    return admin.expire(key);
  }

  invalidate(name: string, given?: string): Promise<void> {
    const [admin, key] = this.target(name, given);
    return admin.invalidate(key);
  }

  private target(name: string, given: string | undefined): Target {
    const admin = this.cache.admin().find((each) => each.name === name) ?? notFound('cache', name);
    return [admin, given === undefined ? undefined : entryKey(admin, given, this.settings.windows)];
  }
}

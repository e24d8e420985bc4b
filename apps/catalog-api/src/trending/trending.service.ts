import { Injectable } from '@nestjs/common';
import ms from 'ms';
import { Loads } from '#cache';
import { Settings } from '../settings/settings.js';
import {
  type CategoryArgs,
  categoryTrendingCache,
  trendingCache,
  type WindowArgs,
} from './trending.caches.js';
import { TrendingRepository } from './trending.repository.js';
import type { TrendingCategories, TrendingListings } from './trending.schemas.js';

/** The rankings' loaders. Postgres gives up on a query at the moment that the cache does. */
@Injectable()
export class TrendingService {
  private readonly timeoutMs: number;

  constructor(
    private readonly rankings: TrendingRepository,
    settings: Settings,
  ) {
    this.timeoutMs = ms(settings.trending.loadTimeout);
  }

  @Loads(trendingCache)
  categories({ window }: WindowArgs): Promise<TrendingCategories> {
    return this.rankings.categories(window, this.timeoutMs);
  }

  @Loads(categoryTrendingCache)
  listings({ category, window }: CategoryArgs): Promise<TrendingListings | undefined> {
    return this.rankings.listings(category, window, this.timeoutMs);
  }
}

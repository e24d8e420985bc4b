import { Injectable } from '@nestjs/common';
import { StampedeCache } from '#cache';
import { trendingCache } from '../trending/trending.caches.js';
import { TrendingService } from '../trending/trending.service.js';
import { Blocks } from './blocks.js';
import type { HomeQuery } from './home.schemas.js';

/** After this long, the page is better off without prices. */
const PATIENCE_MS = 2000;

/** Joins a ranking, which may be stale, with prices, which may not. */
@Injectable()
export class HomeService {
  constructor(
    private readonly cache: StampedeCache,
    private readonly trending: TrendingService,
    private readonly blocks: Blocks,
  ) {}

  /** `body` is the block as JSON, and `cacheStatus` is about its ranking. */
  async read(query: HomeQuery): Promise<{ body: Buffer; cacheStatus: string }> {
    const args = { window: query.window };
    const { value: ranking, cacheStatus } = await this.cache.getOrLoadWithStatus(
      trendingCache,
      args,
      () => this.trending.categories(args),
    );
    const body = await ifInTime(this.blocks.withPrices(ranking, query));
    return { body: body ?? this.blocks.withoutPrices(ranking, query), cacheStatus };
  }
}

/** It never rejects. The cache has logged and counted whatever keeps it from reading prices. */
function ifInTime(body: Promise<Buffer>): Promise<Buffer | undefined> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, PATIENCE_MS, undefined);
    const end = (made?: Buffer): void => {
      clearTimeout(timer);
      resolve(made);
    };
    body.then(end, () => end());
  });
}

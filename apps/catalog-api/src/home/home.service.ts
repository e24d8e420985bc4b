import { Injectable, Logger } from '@nestjs/common';
import { StampedeCache } from '#cache';
import type { Representation } from '#cache/http/representation.js';
import { type LogThrottle, logThrottle } from '#cache/log-throttle.js';
import { trendingCache } from '../trending/trending.caches.js';
import { TrendingService } from '../trending/trending.service.js';
import { Blocks } from './blocks.js';
import type { HomeQuery } from './home.schemas.js';

/** After this long, the page is better off without prices. */
const PATIENCE_MS = 2000;

/** Joins a ranking, which may be stale, with prices, which may not. */
@Injectable()
export class HomeService {
  private readonly logger: Logger = new Logger(HomeService.name);
  private readonly throttled: LogThrottle = logThrottle();

  constructor(
    private readonly cache: StampedeCache,
    private readonly trending: TrendingService,
    private readonly blocks: Blocks,
  ) {}

  /** `body` is the block as JSON, and `cacheStatus` is about its ranking. */
  async read(query: HomeQuery): Promise<{ body: Representation; cacheStatus: string }> {
    const args = { window: query.window };
    const { value: ranking, cacheStatus } = await this.cache.getOrLoadWithStatus(
      trendingCache,
      args,
      () => this.trending.categories(args),
    );
    const body = await ifInTime(this.blocks.withPrices(ranking, query).catch(this.report));
    return { body: body ?? this.blocks.withoutPrices(ranking, query), cacheStatus };
  }

  private readonly report = (error: unknown): undefined => {
    this.throttled(() => this.logger.warn(`The home page has no prices. ${String(error)}`));
  };
}

/** `p-timeout` would capture a stack for each request. */
function ifInTime<Value>(work: Promise<Value>): Promise<Value | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, PATIENCE_MS, undefined);
    work.then((value) => {
      clearTimeout(timer);
      resolve(value);
    }, reject);
  });
}

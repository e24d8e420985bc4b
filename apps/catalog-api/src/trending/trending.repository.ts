import { Inject, Injectable } from '@nestjs/common';
import { RankingTurns } from './ranking-turns.js';
import type {
  TrendingCategories,
  TrendingCategory,
  TrendingListing,
  TrendingListings,
  TrendingWindow,
} from './trending.schemas.js';
import { PLANNER_SETTINGS, RANK_CATEGORIES, RANK_LISTINGS } from './trending.sql.js';

const WINDOW_HOURS: Record<TrendingWindow, number> = { '24h': 24, '7d': 168, '30d': 720 };

/** Computes rankings from the base tables. Postgres cancels one that outlasts `timeoutMs`. */
@Injectable()
export class TrendingRepository {
  constructor(@Inject(RankingTurns) private readonly database: Pick<RankingTurns, 'transaction'>) {}

  async categories(window: TrendingWindow, timeoutMs: number): Promise<TrendingCategories> {
    const row = await this.rank<{ categories: TrendingCategory[] }>(
      RANK_CATEGORIES,
      [WINDOW_HOURS[window]],
      { nestedLoops: false, isLongTail: false, timeoutMs },
    );
    return { window, generatedAt: row!.now.toISOString(), categories: row!.categories };
  }

  /** Resolves to undefined if the category is unknown, or is kept out of trending. */
  async listings(
    slug: string,
    window: TrendingWindow,
    timeoutMs: number,
  ): Promise<TrendingListings | undefined> {
    const row = await this.rank<{ name: string; listings: TrendingListing[] }>(
      RANK_LISTINGS,
      [WINDOW_HOURS[window], slug],
      { nestedLoops: true, isLongTail: true, timeoutMs },
    );
    if (!row) return undefined;
    const { now, name, listings } = row;
    return { window, generatedAt: now.toISOString(), category: { slug, name }, listings };
  }

  private rank<Row>(
    sql: string,
    params: readonly unknown[],
    { nestedLoops, ...turn }: { nestedLoops: boolean; isLongTail: boolean; timeoutMs: number },
  ): Promise<(Row & { now: Date }) | undefined> {
    return this.database.transaction(async (tx) => {
      await tx.query(PLANNER_SETTINGS, [nestedLoops]);
      const [row] = await tx.query<Row & { now: Date }>(sql, params);
      return row;
    }, turn);
  }
}

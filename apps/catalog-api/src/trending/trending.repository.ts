import { Inject, Injectable } from '@nestjs/common';
import type { Queryable } from '../database/database.js';
import { RankingTurns } from './ranking-turns.js';
import type { CategoryScores, HomeRanking, Leaders, ListingScores } from './rankings.js';
import { HOME_SIZE, type TrendingCategory, type TrendingWindow } from './trending.schemas.js';
import {
  CATEGORY_ATTRIBUTES,
  PLANNER_SETTINGS,
  RANK_CATEGORIES,
  RANK_LEADERS,
  RANK_LISTINGS,
} from './trending.sql.js';

type Ranked<Scores> = Scores & { now: Date };

const WINDOW_HOURS: Record<TrendingWindow, number> = { '24h': 24, '7d': 168, '30d': 720 };

/** Computes rankings from the base tables. Postgres cancels one that outlasts `timeoutMs`. */
@Injectable()
export class TrendingRepository {
  constructor(@Inject(RankingTurns) private readonly turns: Pick<RankingTurns, 'transaction'>) {}

  /** Both aggregates take one turn, and end their windows at the same moment. */
  home(window: TrendingWindow, timeoutMs: number): Promise<HomeRanking> {
    const deadline = performance.now() + timeoutMs;
    const rank = async (tx: Queryable): Promise<HomeRanking> => {
      const scores = await scoreCategories(tx, window);
      const slugs = scores.categories.map(({ slug }) => slug);
      const leaders = await tx.query<Leaders>(
        RANK_LEADERS,
        [WINDOW_HOURS[window], slugs.slice(0, HOME_SIZE.categories)],
        { timeoutMs: deadline - performance.now() },
      );
      const rows = await tx.query<Pick<TrendingCategory, 'slug' | 'attributes'>>(
        CATEGORY_ATTRIBUTES,
        [slugs],
      );
      const bySlug = new Map(rows.map(({ slug, attributes }) => [slug, attributes]));
      const categories = scores.categories.map((category) => ({
        ...category,
        attributes: bySlug.get(category.slug) ?? {},
      }));
      return { ...scores, categories, leaders };
    };
    return this.turns.transaction(rank, { timeoutMs, isLongTail: false });
  }

  /** Resolves to undefined if the category is unknown, or is kept out of trending. */
  async listings(
    slug: string,
    window: TrendingWindow,
    timeoutMs: number,
  ): Promise<ListingScores | undefined> {
    type Row = Ranked<{ name: string; listings: ListingScores['listings'] }>;
    const rank = async (tx: Queryable): Promise<Row[]> => {
      await tx.query(PLANNER_SETTINGS, [true]);
      return tx.query<Row>(RANK_LISTINGS, [WINDOW_HOURS[window], slug]);
    };
    const [row] = await this.turns.transaction(rank, { timeoutMs, isLongTail: true });
    if (!row) return undefined;
    const { now, name, listings } = row;
    return { window, generatedAt: now.toISOString(), category: { slug, name }, listings };
  }
}

/** The first of the home page's two aggregates. */
export async function scoreCategories(
  tx: Queryable,
  window: TrendingWindow,
): Promise<CategoryScores> {
  type Row = Ranked<Pick<CategoryScores, 'categories'>>;
  await tx.query(PLANNER_SETTINGS, [false]);
  const [row] = await tx.query<Row>(RANK_CATEGORIES, [WINDOW_HOURS[window]]);
  return { window, generatedAt: row!.now.toISOString(), categories: row!.categories };
}

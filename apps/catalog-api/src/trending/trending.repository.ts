import type { Queryable } from '../database/database.js';
import type { TrendingWindow } from '../settings/windows.js';
import { PASS, PLANNER_SETTINGS } from './pass.sql.js';
import type { ListingCard } from './rankings.js';
import { CLEAR, LOOK_UP, NOTE_TIMEOUT, STATE, TAKE_TURN } from './saved.sql.js';
import type { TrendingCategory, TrendingListings } from './trending.schemas.js';

/** A window's last pass. Times are milliseconds since the epoch, by Postgres's clock, and 0 for none. */
export interface PassState {
  readonly now: number;
  readonly beganAt: number;
  readonly endedAt: number;
  readonly restsUntil: number;
}

/** As the pass found them. */
export type Figures = [
  score: number,
  salesCount: number,
  previousSalesCount: number,
  unitsSold: number,
  reviewCount: number,
  averageRating: number | null,
  wasInStock: boolean,
];

export interface SavedCategory {
  readonly category: TrendingListings['category'];
  /** Its leaders, best first, and their figures. */
  readonly ids: string[];
  readonly figures: Figures[];
  /** The first of them that it still offers, as they are now. `at` is the place in `ids`. */
  readonly offers: [
    at: number,
    title: string,
    attributes: ListingCard['attributes'],
    isInStock: boolean,
    sellerId: string,
    productId: string | null,
  ][];
}

export interface Saved extends PassState {
  /** Only if it was asked for, and a pass has saved one. */
  readonly ranking: TrendingCategory[] | null;
  /** Without those that are unknown or hidden. */
  readonly categories: SavedCategory[];
}

/** Works rankings out from the base tables, and reads them back. */
export class TrendingRepository {
  constructor(private readonly database: Queryable) {}

  /** As a transaction's first call. True if it may run the window's pass. */
  async takeTurn({ hours }: TrendingWindow): Promise<boolean> {
    // Each statement must see what has been committed before it, whatever the database's default.
    await this.database.query('SET TRANSACTION ISOLATION LEVEL READ COMMITTED');
    return (await this.database.query(TAKE_TURN, [hours])).length > 0;
  }

  async state({ hours }: TrendingWindow): Promise<PassState> {
    return (await this.database.query<PassState>(STATE, [hours]))[0]!;
  }

  /** Inside a transaction: replaces all that is saved of the window, with one aggregate. */
  async pass({ hours }: Pick<TrendingWindow, 'hours'>): Promise<void> {
    await this.database.query(CLEAR, [hours]);
    await this.database.query(PLANNER_SETTINGS);
    await this.database.query(PASS, [hours]);
  }

  async noteTimeout({ hours }: TrendingWindow, tookMs: number): Promise<void> {
    await this.database.query(NOTE_TIMEOUT, [hours, tookMs]);
  }

  /** One category or, with no slug, the ranking and the categories that the home page can show. */
  async lookUp({ hours }: Pick<TrendingWindow, 'hours'>, slug?: string): Promise<Saved> {
    const [sql, params] = slug ? [LOOK_UP.category, [hours, slug]] : [LOOK_UP.home, [hours]];
    return (await this.database.query<Saved>(sql, params))[0]!;
  }
}

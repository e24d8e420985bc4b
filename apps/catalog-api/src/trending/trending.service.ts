import { Injectable } from '@nestjs/common';
import ms from 'ms';
import { Loads, StampedeCache } from '#cache';
import { Database } from '../database/database.js';
import { Settings } from '../settings/settings.js';
import type { HomeRanking, ListingCard } from './rankings.js';
import {
  type CategoryArgs,
  categoryScoresCache,
  categoryTrendingCache,
  trendingCache,
  type WindowArgs,
} from './trending.caches.js';
import { TrendingRepository } from './trending.repository.js';
import type { TrendingListings } from './trending.schemas.js';
import { ON_OFFER } from './trending.sql.js';

type Offer = Pick<TrendingListings, 'category'> & { cards: ListingCard[] };

/** The rankings' loaders. Postgres gives up on a query at the moment that the cache does. */
@Injectable()
export class TrendingService {
  private readonly timeoutMs: number;

  constructor(
    private readonly rankings: TrendingRepository,
    private readonly cache: StampedeCache,
    private readonly database: Database,
    settings: Settings,
  ) {
    this.timeoutMs = ms(settings.trending.loadTimeout);
  }

  @Loads(trendingCache)
  categories({ window }: WindowArgs): Promise<HomeRanking> {
    return this.rankings.home(window, this.timeoutMs);
  }

  /** The category's scores, without the listings that it has stopped offering since. */
  @Loads(categoryTrendingCache)
  async listings({ category, window }: CategoryArgs): Promise<TrendingListings | undefined> {
    const scores = await this.cache.getOrLoad(categoryScoresCache, { category, window }, () =>
      this.rankings.listings(category, window, this.timeoutMs),
    );
    if (!scores) return undefined;
    const ids = scores.listings.map(({ id }) => id);
    const [offer] = await this.database.query<Offer>(ON_OFFER, [category, ids]);
    if (!offer) return undefined;
    const cards = new Map(offer.cards.map((card) => [card.id, card]));
    const listings = scores.listings
      .filter(({ id }) => cards.has(id))
      .map((listing, index) => ({ ...listing, ...cards.get(listing.id)!, rank: index + 1 }));
    return { ...scores, category: offer.category, listings };
  }
}

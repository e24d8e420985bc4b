import { Injectable } from '@nestjs/common';
import pTimeout from 'p-timeout';
import type { CachedValue } from '#cache';
import { CachedListings } from '../listings/cached-listings.js';
import type { Leaders } from '../trending/rankings.js';
import type { HomeListing } from './home.schemas.js';

/** One category's place on the home page. */
export interface Shelf {
  readonly slug: string;
  readonly leaders: CachedValue<Leaders>;
}

/** What one request has read, by id. Null is a listing that its shelf cannot offer. */
type Offers = Map<string, HomeListing | null>;

/** After this long, the page is better off without prices. */
const PATIENCE = { milliseconds: 2000 };
const MOST_IN_A_BATCH = 1000;

/** Fills each shelf with its first leaders that are on offer now. */
@Injectable()
export class Shelves {
  /**
   * The leaders that were not on offer when last read. It tells how far down a list to read, so that
   * one batch is enough unless a listing has just gone, and what to leave out if nothing can be read.
   */
  private readonly passedOver: WeakMap<Shelf['leaders'], Set<string>> = new WeakMap();

  constructor(private readonly listings: CachedListings) {}

  /** It never rejects. The cache has logged and counted whatever keeps it from reading prices. */
  async fill(shelves: readonly Shelf[], size: number): Promise<HomeListing[][]> {
    try {
      const offers = await pTimeout(this.readEnough(shelves, size), PATIENCE);
      return shelves.map((shelf) =>
        this.reach(shelf, size, offers).flatMap((id) => offers.get(id) ?? []),
      );
    } catch {
      return shelves.map((shelf) =>
        shelf.leaders.cards
          .filter(({ id }) => !this.passedOverOf(shelf).has(id))
          .slice(0, size)
          .map((card) => ({ ...card, priceCents: null, stock: null })),
      );
    }
  }

  private async readEnough(shelves: readonly Shelf[], size: number): Promise<Offers> {
    const offers: Offers = new Map();
    // Each further batch reads further ahead, so that a long run of takedowns needs few of them.
    for (let spare = 0; ; spare = 2 * spare + 1) {
      const unread: { id: string; shelf: Shelf }[] = [];
      for (const shelf of shelves) {
        if (this.reach(shelf, size, offers).every((id) => offers.has(id))) continue;
        for (const id of this.reach(shelf, size + spare, offers)) {
          if (!offers.has(id) && unread.length < MOST_IN_A_BATCH) unread.push({ id, shelf });
        }
      }
      if (unread.length === 0) return offers;
      const records = await this.listings.findMany(unread.map(({ id }) => id));
      unread.forEach(({ id, shelf }, index) => {
        const record = records[index];
        if (record?.status === 'active' && record.stock > 0 && record.category === shelf.slug) {
          const { title, priceCents, stock, attributes } = record;
          offers.set(id, { id, title, priceCents, stock, attributes });
          this.passedOverOf(shelf).delete(id);
        } else {
          offers.set(id, null);
          this.passedOverOf(shelf).add(id);
        }
      });
    }
  }

  /** The leaders down to the last that is needed, by what has been read or else by what is likely. */
  private reach(shelf: Shelf, size: number, offers: Offers): readonly string[] {
    const { ids } = shelf.leaders;
    const passedOver = this.passedOverOf(shelf);
    let end = 0;
    for (let found = 0; found < size && end < ids.length; end++) {
      const id = ids[end]!;
      if (offers.has(id) ? offers.get(id) : !passedOver.has(id)) found++;
    }
    return ids.slice(0, end);
  }

  private passedOverOf({ leaders }: Shelf): Set<string> {
    let ids = this.passedOver.get(leaders);
    if (!ids) this.passedOver.set(leaders, (ids = new Set()));
    return ids;
  }
}

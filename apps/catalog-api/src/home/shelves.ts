import { Injectable } from '@nestjs/common';
import type { CachedValue } from '#cache';
import { type CachedListing, CachedListings } from '../listings/cached-listings.js';
import type { Leaders } from '../trending/rankings.js';
import type { HomeListing } from './home.schemas.js';

/** One category's place on a page. */
export interface Shelf extends CachedValue<Leaders> {
  readonly slug: string;
  /** How many listings it shows. */
  readonly size: number;
}

/** What one request has read, by id. */
export type Records = Map<string, CachedListing | undefined>;

export interface Filled {
  readonly listings: HomeListing[][];
  /** Every listing that has had a say: those shown, and those passed over on the way to them. */
  readonly ids: string[];
}

/** The limit of `getOrLoadMany`. */
export const MOST_IN_A_BATCH = 1000;

/** Fills each shelf with its first leaders that are on offer now. */
@Injectable()
export class Shelves {
  /** The leaders that were not on offer when last read, to be left out if nothing can be read. */
  private readonly passedOver: WeakMap<Shelf['ids'], Set<string>> = new WeakMap();

  constructor(private readonly listings: CachedListings) {}

  /** Adds to `records` whatever else it has to read. */
  async fill(shelves: readonly Shelf[], records: Records): Promise<Filled> {
    // Each further batch reads further ahead, so that a long run of takedowns needs few of them.
    for (let spare = 0; ; spare = 2 * spare + 1) {
      const unread = shelves
        .filter((shelf) => reach(shelf, records).some((id) => !records.has(id)))
        .flatMap((shelf) => reach(shelf, records, spare).filter((id) => !records.has(id)))
        .slice(0, MOST_IN_A_BATCH);
      if (unread.length === 0) break;
      const found = await this.listings.findMany(unread);
      unread.forEach((id, index) => records.set(id, found[index]));
    }
    return {
      listings: shelves.map((shelf) => this.offersOf(shelf, records)),
      ids: shelves.flatMap((shelf) => reach(shelf, records)),
    };
  }

  withoutPrices(shelf: Shelf): HomeListing[] {
    return shelf.cards
      .filter(({ id }) => !this.passedOver.get(shelf.ids)?.has(id))
      .slice(0, shelf.size)
      .map(({ id, title, attributes }) => ({
        id,
        title,
        priceCents: null,
        stock: null,
        attributes,
      }));
  }

  private offersOf(shelf: Shelf, records: Records): HomeListing[] {
    const passedOver = this.passedOver.get(shelf.ids) ?? new Set();
    this.passedOver.set(shelf.ids, passedOver);
    return reach(shelf, records).flatMap((id) => {
      const record = records.get(id);
      if (!record || !isOnOffer(record, shelf)) {
        passedOver.add(id);
        return [];
      }
      passedOver.delete(id);
      const { title, priceCents, stock, attributes } = record;
      return { id, title, priceCents, stock, attributes };
    });
  }
}

/** The leaders down to the last that is needed, if all that are still unread are on offer. */
function reach(shelf: Shelf, records: Records, spare: number = 0): readonly string[] {
  const { ids } = shelf;
  let end = 0;
  for (let found = 0; found < shelf.size + spare && end < ids.length; end++) {
    const id = ids[end]!;
    if (!records.has(id) || isOnOffer(records.get(id), shelf)) found++;
  }
  return ids.slice(0, end);
}

function isOnOffer(record: CachedListing | undefined, { slug }: Shelf): boolean {
  return record?.status === 'active' && record.stock > 0 && record.category === slug;
}

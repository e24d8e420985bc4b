import { Injectable } from '@nestjs/common';
import type { CachedValue } from '#cache';
import { type CachedListing, CachedListings } from '../listings/cached-listings.js';
import type { Kin, Leaders } from '../trending/rankings.js';
import type { HomeListing, ShelfQuery } from './home.schemas.js';

/** One category's place on a page. */
export interface Shelf extends CachedValue<Leaders> {
  readonly slug: string;
  readonly rules: Pick<ShelfQuery, 'listings' | 'perSeller' | 'minSales'>;
}

/** What one request has read, by id. */
export type Records = Map<string, CachedListing | undefined>;

export interface Filled {
  readonly listings: HomeListing[][];
  /** Every listing that has had a say: those shown, and those passed over on the way to them. */
  readonly ids: string[];
}

interface Walk {
  readonly reached: string[];
  readonly shown: string[];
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
      const walks = shelves.map((shelf) => walk(shelf, records));
      const unread = shelves
        .filter((_, at) => walks[at]!.reached.some((id) => !records.has(id)))
        .flatMap((shelf) => walk(shelf, records, spare).reached.filter((id) => !records.has(id)))
        .slice(0, MOST_IN_A_BATCH);
      if (unread.length === 0) {
        return {
          listings: shelves.map((shelf, at) => this.offersOf(shelf, walks[at]!, records)),
          ids: walks.flatMap(({ reached }) => reached),
        };
      }
      const found = await this.listings.findMany(unread);
      unread.forEach((id, index) => records.set(id, found[index]));
    }
  }

  withoutPrices(shelf: Shelf): HomeListing[] {
    const hasRoomFor = roomOn(shelf);
    return shelf.cards
      .filter(({ id }) => !this.passedOver.get(shelf.ids)?.has(id))
      .filter((card) => hasSoldEnough(shelf, shelf.ids.indexOf(card.id)) && hasRoomFor(card))
      .slice(0, shelf.rules.listings)
      .map(({ id, title, attributes }) => ({
        id,
        title,
        priceCents: null,
        stock: null,
        attributes,
      }));
  }

  private offersOf(shelf: Shelf, { reached, shown }: Walk, records: Records): HomeListing[] {
    const passedOver = this.passedOver.get(shelf.ids) ?? new Set();
    this.passedOver.set(shelf.ids, passedOver);
    for (const id of reached) {
      if (isOnOffer(records.get(id), shelf)) passedOver.delete(id);
      else passedOver.add(id);
    }
    return shown.map((id) => {
      const { title, priceCents, stock, attributes } = records.get(id)!;
      return { id, title, priceCents, stock, attributes };
    });
  }
}

/** Goes down the leaders until the shelf is full, if all that are still unread can be shown. */
function walk(shelf: Shelf, records: Records, spare: number = 0): Walk {
  const [reached, shown]: [string[], string[]] = [[], []];
  const hasRoomFor = roomOn(shelf);
  for (const [at, id] of shelf.ids.entries()) {
    if (shown.length === shelf.rules.listings + spare) break;
    if (!hasSoldEnough(shelf, at)) continue;
    reached.push(id);
    const record = records.get(id);
    if (!records.has(id) || (isOnOffer(record, shelf) && hasRoomFor(record!))) shown.push(id);
  }
  return { reached, shown };
}

/** Gives a function that takes a place for a listing, unless its product or its seller has had its share. */
function roomOn({ rules }: Shelf): (listing: Partial<Kin>) => boolean {
  const products = new Set<string>();
  const bySeller = new Map<string | undefined, number>();
  return ({ sellerId, productId }) => {
    const count = bySeller.get(sellerId) ?? 0;
    if (count >= rules.perSeller || (productId && products.has(productId))) return false;
    bySeller.set(sellerId, count + 1);
    if (productId) products.add(productId);
    return true;
  };
}

/** Every leader has sold once. */
function hasSoldEnough({ sales, rules }: Shelf, at: number): boolean {
  return (sales?.[at] ?? 1) >= rules.minSales;
}

function isOnOffer(record: CachedListing | undefined, { slug }: Shelf): boolean {
  const isOnSale = record?.status === 'active' && record.stock > 0;
  return isOnSale && record.trending && record.category === slug;
}

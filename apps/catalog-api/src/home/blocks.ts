import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import type { CachedValue } from '#cache';
import { type CachedListing, CachedListings } from '../listings/cached-listings.js';
import type { HomeRanking } from '../trending/rankings.js';
import type { Home, HomeListing, HomeQuery } from './home.schemas.js';
import { MOST_IN_A_BATCH, type Records, type Shelf, Shelves } from './shelves.js';

type Ranking = CachedValue<HomeRanking>;

/** A finished body, with all the records that it depends on. */
interface Block {
  readonly ids: readonly string[];
  readonly records: readonly (CachedListing | undefined)[];
  readonly body: Buffer;
}

const BYTES_PER_RANKING = 2 * 2 ** 20;

/**
 * Makes the bodies of `/home`. Each request reads its listings anew. The cache gives the very same
 * objects for those that have not changed, and the same objects make the same body.
 */
@Injectable()
export class Blocks {
  /** The last block of each size. They go with their ranking. */
  private readonly last: WeakMap<Ranking, LRUCache<string, Block>> = new WeakMap();

  constructor(
    private readonly listings: CachedListings,
    private readonly shelves: Shelves,
  ) {}

  async withPrices(ranking: Ranking, query: HomeQuery): Promise<Buffer> {
    const [bySize, size] = [this.lastOf(ranking), `${query.categories}x${query.listings}`];
    const last = bySize.get(size);
    const current = last ? await this.listings.findMany(last.ids) : [];
    if (last?.records.every((record, index) => record === current[index])) return last.body;

    const read: Records = new Map(last?.ids.map((id, index) => [id, current[index]]));
    const { listings, ids } = await this.shelves.fill(shelvesOf(ranking, query), read);
    const body = bodyOf(ranking, listings);
    const records = ids.map((id) => read.get(id));
    bySize.set(size, ids.length <= MOST_IN_A_BATCH ? { ids, records, body } : undefined);
    return body;
  }

  withoutPrices(ranking: Ranking, query: HomeQuery): Buffer {
    const listings = shelvesOf(ranking, query).map((shelf) => this.shelves.withoutPrices(shelf));
    return bodyOf(ranking, listings);
  }

  private lastOf(ranking: Ranking): LRUCache<string, Block> {
    let bySize = this.last.get(ranking);
    if (bySize) return bySize;
    bySize = new LRUCache({
      maxSize: BYTES_PER_RANKING,
      sizeCalculation: ({ body }) => body.length,
    });
    this.last.set(ranking, bySize);
    return bySize;
  }
}

function shelvesOf({ categories, leaders }: Ranking, query: HomeQuery): Shelf[] {
  return categories
    .slice(0, query.categories)
    .map(({ slug }, index) => ({ slug, leaders: leaders[index]!, size: query.listings }));
}

function bodyOf({ window, generatedAt, categories }: Ranking, shown: HomeListing[][]): Buffer {
  const filled = shown.map((listings, index) => ({ ...categories[index]!, listings }));
  return Buffer.from(JSON.stringify({ window, generatedAt, categories: filled } satisfies Home));
}

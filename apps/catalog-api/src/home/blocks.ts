import { Injectable } from '@nestjs/common';
import type { CachedValue } from '#cache';
import { Bodies } from '#cache/http/bodies.js';
import { Representation } from '#cache/http/representation.js';
import { type CachedListing, CachedListings } from '../listings/cached-listings.js';
import type { HomeRanking } from '../trending/rankings.js';
import type { Home, HomeListing, HomeQuery } from './home.schemas.js';
import { MOST_IN_A_BATCH, type Records, type Shelf, Shelves } from './shelves.js';

type Ranking = CachedValue<HomeRanking>;

/** All that a body depends on. */
interface Sources {
  readonly ranking: WeakRef<Ranking>;
  readonly ids: readonly string[];
  readonly records: readonly (CachedListing | undefined)[];
}

const MOST_BYTES = 16 * 2 ** 20;

/**
 * Makes the bodies of `/home`. Each request reads its listings anew. The cache gives the very same
 * objects for those that have not changed, and the same objects make the same body.
 */
@Injectable()
export class Blocks {
  private readonly bodies: Bodies<Sources> = new Bodies(MOST_BYTES);

  constructor(
    private readonly listings: CachedListings,
    private readonly shelves: Shelves,
  ) {}

  async withPrices(ranking: Ranking, query: HomeQuery): Promise<Representation> {
    const name = `${query.window} ${query.categories}x${query.listings}`;
    const kept = this.bodies.get(name);
    const last = kept?.sources.ranking.deref() === ranking ? kept.sources : undefined;
    const current = last ? await this.listings.findMany(last.ids) : [];
    if (last?.records.every((record, at) => record === current[at])) return kept!.representation;

    const read: Records = new Map(last?.ids.map((id, index) => [id, current[index]]));
    const { listings, ids } = await this.shelves.fill(shelvesOf(ranking, query), read);
    const body = bodyOf(ranking, listings);
    if (ids.length > MOST_IN_A_BATCH) return body;
    const records = ids.map((id) => read.get(id));
    return this.bodies.keep(name, { ranking: new WeakRef(ranking), ids, records }, body);
  }

  withoutPrices(ranking: Ranking, query: HomeQuery): Representation {
    const listings = shelvesOf(ranking, query).map((shelf) => this.shelves.withoutPrices(shelf));
    return bodyOf(ranking, listings);
  }
}

function shelvesOf({ categories, leaders }: Ranking, query: HomeQuery): Shelf[] {
  return categories
    .slice(0, query.categories)
    .map(({ slug }, index) => ({ slug, leaders: leaders[index]!, size: query.listings }));
}

function bodyOf(
  { window, generatedAt, categories }: Ranking,
  shown: HomeListing[][],
): Representation {
  const filled = shown.map((listings, index) => ({ ...categories[index]!, listings }));
  const home: Home = { window, generatedAt, categories: filled };
  return Representation.json(JSON.stringify(home));
}

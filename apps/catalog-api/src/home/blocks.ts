import { Injectable, Logger } from '@nestjs/common';
import { Bodies } from '#cache/http/bodies.js';
import { Representation } from '#cache/http/representation.js';
import { type LogThrottle, logThrottle } from '#cache/log-throttle.js';
import { type CachedListing, CachedListings } from '../listings/cached-listings.js';
import type { HomeListing } from './home.schemas.js';
import { MOST_IN_A_BATCH, type Records, type Shelf, Shelves } from './shelves.js';

/** A page of shelves, as its ranking and its request decide it. */
export interface Layout {
  /** Tells it from other pages, and from other sizes of this one. */
  readonly name: string;
  readonly ranking: object;
  shelves(): Shelf[];
  /** Is given each shelf's listings. */
  body(listings: HomeListing[][]): object;
}

/** All that a body depends on. */
interface Sources {
  readonly ranking: WeakRef<object>;
  readonly ids: readonly string[];
  readonly records: readonly (CachedListing | undefined)[];
}

const MOST_BYTES = 32 * 2 ** 20;
/** After this long, a page is better off without prices. */
const PATIENCE_MS = 2000;

/**
 * Joins a ranking, which may be stale, with prices, which may not. Each request reads its listings
 * anew. The cache gives the very same objects for those that have not changed, and the same objects
 * make the same body.
 */
@Injectable()
export class Blocks {
  private readonly logger: Logger = new Logger(Blocks.name);
  private readonly throttled: LogThrottle = logThrottle();
  private readonly bodies: Bodies<Sources> = new Bodies(MOST_BYTES);

  constructor(
    private readonly listings: CachedListings,
    private readonly shelves: Shelves,
  ) {}

  async bodyOf(layout: Layout): Promise<Representation> {
    const priced = await ifInTime(this.withPrices(layout).catch(this.report));
    return (
      priced ??
      finished(
        layout,
        layout.shelves().map((shelf) => this.shelves.withoutPrices(shelf)),
      )
    );
  }

  private async withPrices(layout: Layout): Promise<Representation> {
    const { name, ranking } = layout;
    const kept = this.bodies.get(name);
    const last = kept?.sources.ranking.deref() === ranking ? kept.sources : undefined;
    const current = last ? await this.listings.findMany(last.ids) : [];
    if (last?.records.every((record, at) => record === current[at])) return kept!.representation;

    const read: Records = new Map(last?.ids.map((id, index) => [id, current[index]]));
    const { listings, ids } = await this.shelves.fill(layout.shelves(), read);
    const body = finished(layout, listings);
    if (ids.length > MOST_IN_A_BATCH) return body;
    const records = ids.map((id) => read.get(id));
    return this.bodies.keep(name, { ranking: new WeakRef(ranking), ids, records }, body);
  }

  private readonly report = (error: unknown): undefined => {
    this.throttled(() => this.logger.warn(`A page has no prices. ${String(error)}`));
  };
}

function finished(layout: Layout, listings: HomeListing[][]): Representation {
  return Representation.json(JSON.stringify(layout.body(listings)));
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

import { Injectable } from '@nestjs/common';
import { Bodies } from '#cache/http/bodies.js';
import { jsonOf, Representation } from '#cache/http/representation.js';
import { type CachedListing, CachedListings } from './cached-listings.js';

const MOST_BYTES = 16 * 2 ** 20;

/** Makes the bodies of `GET /listings?ids=`. The cache gives the same object for an unchanged listing. */
@Injectable()
export class FoundListings {
  private readonly bodies: Bodies<(CachedListing | undefined)[]> = new Bodies(MOST_BYTES);

  constructor(private readonly listings: CachedListings) {}

  /** @param isWorthKeeping most lists never come again, and only compression costs more than keeping */
  async bodyOf(ids: readonly string[], isWorthKeeping: boolean): Promise<Representation> {
    const found = await this.listings.findMany(ids);
    const name = JSON.stringify(ids);
    const last = this.bodies.get(name);
    if (last?.sources.every((listing, at) => listing === found[at])) return last.representation;

    const listings = found.filter((listing) => listing !== undefined).map(jsonOf);
    const missing = ids.filter((_, at) => found[at] === undefined);
    const body = Representation.json(
      `{"listings":[${listings.join()}],"missing":${JSON.stringify(missing)}}`,
    );
    return isWorthKeeping ? this.bodies.keep(name, found, body) : body;
  }
}

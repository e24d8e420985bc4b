import { jsonOf } from '#cache/http/representation.js';
import type { CachedListing } from './cached-listings.js';

/** The body of `GET /listings?ids=`, as JSON. `found` is in the order of `ids`. */
export function foundListings(
  ids: readonly string[],
  found: readonly (CachedListing | undefined)[],
): string {
  const listings = found.filter((listing) => listing !== undefined).map(jsonOf);
  const missing = ids.filter((_, at) => found[at] === undefined);
  return `{"listings":[${listings.join()}],"missing":${JSON.stringify(missing)}}`;
}

import type { CachedListing } from './cached-listings.js';

/** The cache gives the same frozen object for as long as a listing is unchanged. */
const texts = new WeakMap<CachedListing, string>();

/** The body of `GET /listings?ids=`, as JSON. `found` is in the order of `ids`. */
export function foundListings(
  ids: readonly string[],
  found: readonly (CachedListing | undefined)[],
): string {
  const listings = found.filter((listing) => listing !== undefined).map(textOf);
  const missing = ids.filter((_, at) => found[at] === undefined);
  return `{"listings":[${listings.join()}],"missing":${JSON.stringify(missing)}}`;
}

function textOf(listing: CachedListing): string {
  let text = texts.get(listing);
  if (text === undefined) texts.set(listing, (text = JSON.stringify(listing)));
  return text;
}

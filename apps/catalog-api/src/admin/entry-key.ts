import type { DefinitionAdmin } from '#cache';
import { InvalidFieldsException } from '../http/problem.js';
import { listingCache } from '../listings/listings.cache.js';
import { id } from '../records/fields.js';
import { sellerCache } from '../sellers/sellers.cache.js';
import type { TrendingWindow } from '../settings/windows.js';
import { categoryTrendingCache, trendingCache } from '../trending/trending.caches.js';

type Windows = readonly TrendingWindow[];
/** Undefined if no entry can have that key. */
type KeyReader = (admin: DefinitionAdmin, given: string, windows: Windows) => string | undefined;

const READERS: Readonly<Record<string, KeyReader>> = {
  [listingCache.name]: recordKey,
  [sellerCache.name]: recordKey,
  [trendingCache.name]: windowKey,
  [categoryTrendingCache.name]: categoryKey,
};

/** The key that an operator means by `given`. A typo is a 400, not a 204 that changes nothing. */
export function entryKey(admin: DefinitionAdmin, given: string, windows: Windows): string {
  const read = READERS[admin.name];
  const key = read ? read(admin, given, windows) : given.trim();
  return key !== undefined && admin.accepts(key) ? key : refuse(`is not a key of "${admin.name}"`);
}

/** A whole key of this namespace, or else a record's id. */
function recordKey(admin: DefinitionAdmin, given: string): string {
  const [namespace, , version = ''] = given.split(':');
  if (admin.report().prefix.startsWith(`${namespace}:`) && /^v\d+$/.test(version)) return given;

  // Taken as an id, it would answer 204 to someone who meant every entry, and change none.
  if (given === '*') refuse('is not a pattern. Leave it out to mean every entry');
  const fault = id.safeParse(given).error?.issues[0];
  return fault ? refuse(fault.message) : admin.keyFor({ id: given });
}

/** A window, or its whole key. */
function windowKey(admin: DefinitionAdmin, given: string, windows: Windows): string | undefined {
  const keyOf = ({ name }: TrendingWindow): string => admin.keyFor({ window: name });
  const meant = windows.find((window) => [window.name, keyOf(window)].includes(given.trim()));
  return meant && keyOf(meant);
}

/** A key that ends in a window. */
function categoryKey(_admin: DefinitionAdmin, given: string, windows: Windows): string | undefined {
  const key = given.trim();
  return windows.some(({ name }) => key.endsWith(`:${name}`)) ? key : undefined;
}

function refuse(detail: string): never {
  throw new InvalidFieldsException(400, [{ field: 'key', detail }]);
}

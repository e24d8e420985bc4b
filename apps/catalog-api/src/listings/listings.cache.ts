import { defineCache } from '#cache';
import { MAX_WAIT, RECORD_LOAD_TIMEOUT } from '../caching/timeouts.js';
import type { IdParams } from '../records/fields.js';
import type { StoredListing } from './listings.schemas.js';

/** Strict: every read asks Redis, so one that starts after a write's response sees it. */
export const listingCache = defineCache<IdParams, StoredListing>({
  name: 'listing',
  version: 3,
  key: ({ id }) => [id],
  fresh: '10m',
  loadTimeout: RECORD_LOAD_TIMEOUT,
  maxWait: MAX_WAIT,
  near: false,
  nearBytes: 32 * 2 ** 20,
});

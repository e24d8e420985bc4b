import { defineCache } from '#cache';
import { MAX_WAIT, RECORD_LOAD_TIMEOUT } from '../caching/timeouts.js';
import type { IdParams } from '../records/fields.js';
import type { StoredSeller } from './sellers.schemas.js';

export const sellerCache = defineCache<IdParams, StoredSeller>({
  name: 'seller',
  version: 2,
  key: ({ id }) => [id],
  fresh: '10m',
  loadTimeout: RECORD_LOAD_TIMEOUT,
  maxWait: MAX_WAIT,
});

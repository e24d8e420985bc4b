import { defineCache } from '#cache';
import { MAX_WAIT, RECORD_LOAD_TIMEOUT } from '../caching/timeouts.js';
import type { CategoryList } from './categories.schemas.js';

export const categoriesCache = defineCache<void, CategoryList>({
  name: 'categories',
  version: 3,
  fresh: '1h',
  loadTimeout: RECORD_LOAD_TIMEOUT,
  maxWait: MAX_WAIT,
});

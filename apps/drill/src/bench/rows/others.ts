import { randomUUID } from 'node:crypto';
import { median, range } from 'd3-array';
import { Registry } from 'prom-client';
import { createCache, defineCache, registerMetrics } from '#cache';
import { type Bench, type Row, SMALL_SCALE, type Turn } from '../bench.js';
import type { Findings } from '../findings.js';
import { rawGet } from '../raw-get.js';
import { millisecondsOf, repeatFor } from '../timing.js';

const BATCH = 1000;
/** There are many of these, and each is timed alone. */
const SHARE_OF_A_TURN = 0.2;

/** Whatever has no peer and no row of its own, one call at a time. */
export const OTHER_ROWS: Record<string, Row> = {
  routes: { title: 'the other routes; batches of 1,000', scale: SMALL_SCALE, measure: routes },
  calls: { title: "the library's other calls, with 1,000 entries", scale: 0, measure: calls },
};

async function routes(bench: Bench): Promise<Findings> {
  const pod = await bench.startService();
  const { rows } = await bench.stack.sql.query<{ id: string; seller: string; category: string }>(
    'SELECT id, seller_id AS seller, category FROM listings LIMIT 1',
  );
  const { id: listingId, seller: sellerId, category } = rows[0]!;
  const call = (route: string): Turn => timed(() => bench.call(pod, route));
  const patch = (path: string, field: string): Turn =>
    timed(() => bench.call(pod, `PATCH ${path}`, { [field]: randomUUID() }));
  /** The same ids each time, with a change to every row. */
  const post = (path: string, row: (id: string, text: string) => object): Turn =>
    timed(() => {
      const text = randomUUID();
      const batch = range(BATCH).map((index) => row(`bench-${index}`, text));
      return bench.call(pod, `POST ${path}`, batch);
    });

  const series = await bench.alternate({
    'GET /health/live': call('GET /health/live'),
    'GET /health/ready': call('GET /health/ready'),
    'GET /metrics': timed(() => rawGet(pod.metricsUrl)),
    'GET /docs-json': call('GET /docs-json'),
    'PATCH /listings/:id': patch(`/listings/${listingId}`, 'title'),
    'PATCH /sellers/:id': patch(`/sellers/${sellerId}`, 'name'),
    'POST /listings': post('/listings', (id, title) => {
      return { id, sellerId, category, title, priceCents: 100, stock: 1 };
    }),
    'POST /sellers': post('/sellers', (id, name) => ({ id, name })),
    'POST /reviews': post('/reviews', (id) => {
      return { id, listingId, rating: 5, reviewedAt: new Date().toISOString() };
    }),
    'POST /categories': post('/categories', (slug, name) => ({ slug, name })),
    'DELETE /sales/:id': call('DELETE /sales/absent'),
    'DELETE /reviews/:id': call('DELETE /reviews/absent'),
    'GET /admin/cache': call('GET /admin/cache'),
    'GET /admin/cache/trending': call('GET /admin/cache/trending'),
    'POST /admin/cache/trending/refresh': call('POST /admin/cache/trending/refresh'),
    'POST /admin/cache/seller/expire': call('POST /admin/cache/seller/expire'),
    'DELETE /admin/cache/listing': call('DELETE /admin/cache/listing'),
  });
  return { series, ratios: [] };
}

async function calls(bench: Bench): Promise<Findings> {
  const cache = createCache({ redis: bench.stack.redis.url });
  registerMetrics(cache, { registry: new Registry() });
  const record = defineCache<number, number>({
    name: 'record',
    key: (id) => [id],
    tags: () => ['all'],
    fresh: '10m',
    staleUntil: '1h',
  });
  const ids = range(BATCH);
  const fill = (): Promise<unknown> =>
    Promise.all(ids.map((id) => cache.getOrLoad(record, id, () => id)));
  await cache.open();
  try {
    const series = await bench.alternate({
      peek: timed(async () => cache.peek(record, 0), fill),
      expire: timed(() => cache.expire(record, 0), fill),
      expireMany: timed(() => cache.expireMany(record, ids), fill),
      expireAll: timed(() => cache.expireAll(record), fill),
      refresh: timed(() => cache.refresh(record, 0, () => 0), fill),
      invalidateMany: timed(() => cache.invalidateMany(record, ids), fill),
      invalidateTag: timed(() => cache.invalidateTag('all'), fill),
      invalidateAll: timed(() => cache.invalidateAll(record), fill),
    });
    return { series, ratios: [] };
  } finally {
    await cache.close();
  }
}

function timed(work: () => Promise<unknown>, prepare?: () => Promise<unknown>): Turn {
  return async (seconds) => {
    const times = await repeatFor(seconds * SHARE_OF_A_TURN, async () => {
      await prepare?.();
      return millisecondsOf(work);
    });
    return { 'median ms': median(times)! };
  };
}

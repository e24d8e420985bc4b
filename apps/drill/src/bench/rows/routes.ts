import { randomUUID } from 'node:crypto';
import { range } from 'd3-array';
import { type Bench, type Row, SMALL_SCALE, type Turn } from '../bench.js';
import type { Measurement } from '../findings.js';
import { timed, timeEach } from '../one-at-a-time.js';
import { rawGet } from '../raw-get.js';

const BATCH = 1000;
const MOST_IDS = 100;

export const routes: Row = {
  title: 'every route that has no other row, one request at a time',
  scale: SMALL_SCALE,
  measure,
};

async function measure(bench: Bench): Promise<Measurement> {
  const pod = await bench.startService();
  const { rows } = await bench.stack.sql.query<{ id: string; seller: string; category: string }>(
    `SELECT id, seller_id AS seller, category FROM listings LIMIT ${BATCH}`,
  );
  const { id: listingId, seller: sellerId, category } = rows[0]!;
  const ids = rows.map(({ id }) => id);
  // Each call gives another record, since a write that changes nothing is cheaper.
  const records = {
    listings: (id) => ({ id, sellerId, category, title: randomUUID(), priceCents: 100, stock: 1 }),
    sellers: (id) => ({ id, name: randomUUID() }),
    categories: (slug) => ({ slug, name: randomUUID() }),
    reviews: (id) => ({ id, listingId, rating: 5, reviewedAt: new Date().toISOString() }),
    sales: (id) => ({ id, listingId, quantity: 1, soldAt: new Date().toISOString() }),
  } satisfies Record<string, (id: string) => object>;
  type Table = keyof typeof records;

  /** The body is made before the clock starts. */
  const call = (route: string, makeBody?: () => object): Turn => {
    let body: object | undefined;
    return timed(
      () => bench.call(pod, route, body),
      async () => (body = makeBody?.()),
    );
  };
  const plain = (route: string): [string, Turn] => [`\`${route}\``, call(route)];
  const post = (table: Table): [string, Turn] => [
    `\`POST /${table}\` of 1,000`,
    call(`POST /${table}`, () => range(BATCH).map((index) => records[table](`bench-${index}`))),
  ];
  const remove = (table: Table): [string, Turn] => [
    `\`DELETE /${table}/:${table === 'categories' ? 'slug' : 'id'}\``,
    timed(
      () => bench.call(pod, `DELETE /${table}/doomed`),
      () => bench.call(pod, `POST /${table}`, records[table]('doomed')),
    ),
  ];
  let priceCents = 0;

  return timeEach(bench, {
    ...Object.fromEntries(
      ['/', '/docs', '/docs-json', '/health/live', '/health/ready'].map((path) =>
        plain(`GET ${path}`),
      ),
    ),
    '`GET /metrics`': timed(() => rawGet(pod.metricsUrl)),
    '`GET /listings?ids=` of 100': call(`GET /listings?ids=${ids.slice(-MOST_IDS).join()}`),
    '`PATCH /listings/:id`': call(`PATCH /listings/${listingId}`, () => ({ title: randomUUID() })),
    '`PATCH /sellers/:id`': call(`PATCH /sellers/${sellerId}`, () => ({ name: randomUUID() })),
    '`PATCH /listings` of 1,000': call('PATCH /listings', () =>
      ids.map((id) => ({ id, priceCents: ++priceCents })),
    ),
    ...Object.fromEntries([
      ...(['listings', 'sellers', 'categories', 'reviews'] as const).map(post),
      ...(Object.keys(records) as Table[]).map(remove),
      plain('GET /admin/cache'),
      plain('GET /admin/cache/trending'),
      plain('POST /admin/cache/trending/refresh'),
      plain('POST /admin/cache/seller/expire'),
      plain('DELETE /admin/cache/listing'),
    ]),
  });
}

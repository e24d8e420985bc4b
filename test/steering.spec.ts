import { waitUntil } from '#local-stack';
import { answers, cacheOn, oneSecondOfReads, outboxDelivered, useFleet } from './support/fleet.js';
import { countPasses } from './support/passes.js';
import { category, listing, sale, seller } from './support/records.js';
import { useServers } from './support/servers.js';

const fleet = useFleet(useServers());
const soldAt = new Date(Date.now() - 3_600_000).toISOString();
const post = (path: string, items: object[]) =>
  fleet.writer.admin.post(path).send(items).expect(200);
const sales = (listingId: string, count: number, fields = {}) =>
  Array.from({ length: count }, (_, at) =>
    sale({ id: `${listingId}-${at}`, listingId, soldAt, ...fields }),
  );
async function rerank() {
  await outboxDelivered(fleet.database);
  await fleet.writer.admin.post('/admin/cache/trending/refresh').expect(200);
  await oneSecondOfReads(fleet.pods, '/home');
}
const idsOf = ({ listings }) => listings.map(({ id }) => id).join();

/** What the shelf of ceramics shows, which must be the same on both pages and pods. */
async function shelf(query: string, pods = fleet.pods) {
  const homes = await answers(pods, `/home?${query}`);
  const shelves = await answers(pods, `/shelves/ceramics?${query}`);
  const onHome = homes.map(({ categories }) => categories.find(({ slug }) => slug === 'ceramics'));
  return [...new Set([...onHome, ...shelves].map(idsOf))].join(' or ');
}

beforeAll(async () => {
  await post('/categories', [category(), category({ slug: 'prints' })]);
  await post('/sellers', [seller(), seller({ id: 'other' })]);
  await post('/listings', [
    listing({ id: 'small', productId: 'mug' }),
    listing({ id: 'large', productId: 'mug' }),
    listing({ id: 'bowl' }),
    listing({ id: 'jug' }),
    listing({ id: 'vase', sellerId: 'other' }),
    listing({ id: 'gamed', category: 'prints' }),
  ]);
  const counts = { small: 5, large: 4, bowl: 3, jug: 2, vase: 1 };
  await post(
    '/sales',
    Object.entries(counts).flatMap(([id, count]) => sales(id, count)),
  );
  await rerank();
});

it('limits a shelf by product, seller and sales, with no aggregate', async () => {
  const passes = await countPasses(fleet.database);
  expect(await shelf('listings=3')).toBe('small,bowl,jug');
  expect(await shelf('listings=3&perSeller=2')).toBe('small,bowl,vase');
  expect(await shelf('listings=3&minSales=3')).toBe('small,bowl');
  await fleet.writer.admin.patch('/listings/small').send({ stock: 0 }).expect(200);
  expect(await shelf('listings=3&perSeller=1')).toBe('large,vase');
  await fleet.writer.admin
    .patch('/listings')
    .send([{ id: 'small', stock: 1, productId: null }])
    .expect(200);
  expect(await shelf('listings=3')).toBe('small,large,bowl');
  await fleet.writer.admin.patch('/listings/small').send({ trending: false }).expect(200);
  expect(await shelf('listings=3')).toBe('large,bowl,jug');
  await fleet.writer.admin
    .patch('/listings/small')
    .send({ trending: true, productId: 'mug' })
    .expect(200);
  expect([await shelf('listings=2'), await passes()]).toEqual(['small,bowl', 0]);
  for (const query of ['perSeller=0', 'minSales=x'])
    await fleet.reader.http.get(`/home?${query}`).expect(400);
});

it('keeps to those limits when it has no prices', async () => {
  const { reader } = fleet;
  await outboxDelivered(fleet.database);
  await oneSecondOfReads([reader], '/shelves/ceramics');
  await cacheOn([reader], '/shelves/ceramics');
  reader.toPostgres.refuse();
  await waitUntil(
    async () => (await reader.http.get('/home')).text.includes(':null,"stock"'),
    'no prices',
  );
  expect(await shelf('perSeller=2', [reader])).toBe('small,bowl,vase');
  expect(await shelf('minSales=3', [reader])).toBe('small,bowl');
});

it("counts one buyer's orders once, and lets `trending: false` undo those with no buyer", async () => {
  const ranking = async () => {
    await rerank();
    const { text, body } = await fleet.writer.http.get('/trending');
    expect(text).not.toContain('secret');
    return body.categories.map(({ slug, salesCount }) => `${slug} ${salesCount}`);
  };
  await post('/sales', sales('gamed', 68, { buyerId: 'secret' }));
  expect(await ranking()).toEqual(['ceramics 15', 'prints 1']);
  await post('/sales', sales('gamed', 68, { buyerId: null }));
  expect(await ranking()).toEqual(['prints 68', 'ceramics 15']);
  await fleet.writer.admin.patch('/listings/gamed').send({ trending: false }).expect(200);
  await oneSecondOfReads(fleet.pods, '/trending/prints');
  expect((await answers(fleet.pods, '/trending/prints')).map(idsOf)).toEqual(['', '']);
  expect(await ranking()).toEqual(['ceramics 15']);
  await fleet.reader.http.get('/listings/gamed').expect(200, /"status":"active"/);
});

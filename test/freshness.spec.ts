import { waitUntil } from '#local-stack';
import { answers, cacheOn, oneSecondOfReads, outboxDelivered, useFleet } from './support/fleet.js';
import { hold } from './support/locks.js';
import { category, listing, sale, seller, stock } from './support/records.js';
import { useServers } from './support/servers.js';

const fleet = useFleet(useServers());
const post = (path, body) => fleet.writer.admin.post(path).send(body).expect(200);
const patch = (path, body) => fleet.writer.admin.patch(path).send(body).expect(200);
const sql = (text) => fleet.database.query(text);
const everywhere = (path) => answers(fleet.pods, path);
const both = (answer) => [answer, answer];

beforeAll(() => stock(fleet.writer));

describe('after a write through the API', () => {
  it('shows a price on every pod at once', async () => {
    for (let priceCents = 1; priceCents <= 20; priceCents++) {
      await cacheOn(fleet.pods, '/listings/mug');
      if (priceCents % 2) await patch('/listings/mug', { priceCents });
      else await post('/listings', [listing({ priceCents })]);
      expect(await everywhere('/listings/mug')).toMatchObject(both({ priceCents }));
    }
  });

  it('ends a cached "not found"', async () => {
    expect(await everywhere('/listings/new')).toEqual(both(404));
    await post('/listings', listing({ id: 'new' }));
    expect(await everywhere('/listings/new')).toMatchObject(both({ id: 'new' }));
  });

  it.each([
    ['/sellers/kiln', () => patch('/sellers/kiln', { name: 'Renamed' })],
    ['/categories', () => post('/categories', category({ name: 'Renamed' }))],
  ])('shows %s on the writing pod at once, and on the other within 1 s', async (path, write) => {
    await cacheOn(fleet.pods, path);
    await write();
    expect((await fleet.writer.http.get(path)).text).toContain('Renamed');
    await oneSecondOfReads(fleet.pods, path);
    expect((await fleet.reader.http.get(path)).text).toContain('Renamed');
  });
});

describe('the rankings', () => {
  const WINDOWS = ['24h', '7d', '30d'];
  const names = ({ categories }) => categories.map(({ name }) => name);
  const ids = ({ listings }) => listings.map(({ id }) => id);
  const refresh = () => post('/admin/cache/trending/refresh', undefined);

  async function homePageComesTo(isRight) {
    for (const window of WINDOWS) {
      const check = async () => (await everywhere(`/trending?window=${window}`)).every(isRight);
      await waitUntil(check, `the ${window} ranking to change`);
    }
  }

  /** A category with two listings that have sold, in every pod's cached rankings. */
  async function trendingCategory(slug: string) {
    const soldAt = new Date(Date.now() - 60_000).toISOString();
    const listingIds = [`${slug}-1`, `${slug}-2`];
    await post('/categories', { slug, name: slug });
    await post(
      '/listings',
      listingIds.map((id) => listing({ id, category: slug })),
    );
    await post(
      '/sales',
      listingIds.map((id) => sale({ id, listingId: id, soldAt })),
    );
    await refresh();
    await homePageComesTo((ranking) => names(ranking).includes(slug));
    await cacheOn(fleet.pods, ...WINDOWS.map((window) => `/trending/${slug}?window=${window}`));
  }

  it('forget that a new category was absent', async () => {
    expect(await everywhere('/trending/rugs')).toEqual(both(404));
    await post('/categories', { slug: 'rugs', name: 'Rugs' });
    await fleet.writer.http.get('/trending/rugs').expect(200);
    await oneSecondOfReads(fleet.pods, '/trending/rugs');
    await fleet.reader.http.get('/trending/rugs').expect(200);
  });

  it("show a category's new name", async () => {
    await trendingCategory('lamps');
    await post('/categories', { slug: 'lamps', name: 'Lighting' });
    await oneSecondOfReads(fleet.pods, '/trending/lamps');
    for (const window of WINDOWS) {
      const rankings = await everywhere(`/trending/lamps?window=${window}`);
      expect(rankings).toMatchObject(both({ category: { name: 'Lighting' } }));
    }
    await homePageComesTo((ranking) => names(ranking).includes('Lighting'));
  });

  it('drop a hidden category, and take it back', async () => {
    await trendingCategory('knives');
    await post('/categories', { slug: 'knives', name: 'knives', trending: false });
    await oneSecondOfReads(fleet.pods, '/trending/knives');
    expect(await everywhere('/trending/knives')).toEqual(both(404));
    await homePageComesTo((ranking) => !names(ranking).includes('knives'));

    await post('/categories', { slug: 'knives', name: 'knives', trending: true });
    await fleet.writer.http.get('/trending/knives').expect(200);
    await homePageComesTo((ranking) => names(ranking).includes('knives'));
  });

  it('drop an archived listing at the next refresh', async () => {
    await trendingCategory('toys');
    await patch('/listings/toys-1', { status: 'archived' });
    await refresh();
    await oneSecondOfReads(fleet.pods, '/trending/toys');
    expect((await everywhere('/trending/toys')).map(ids)).toEqual(both(['toys-2']));
  });
});

describe("within 1 s of another program's SQL", () => {
  it('shows updates, deletions and changed ids', async () => {
    await post('/listings', [listing({ id: 'deleted' }), listing({ id: 'moved' })]);
    const paths = ['mug', 'deleted', 'moved'].map((id) => `/listings/${id}`);
    await cacheOn(fleet.pods, ...paths, '/sellers/kiln', '/categories');
    await fleet.database.transaction(async (tx) => {
      await tx.query("UPDATE listings SET stock = 99 WHERE id = 'mug'");
      await tx.query("DELETE FROM listings WHERE id = 'deleted'");
      await tx.query("UPDATE listings SET id = 'elsewhere' WHERE id = 'moved'");
      // As bulk loaders do, to turn triggers off.
      await tx.query('SET LOCAL session_replication_role = replica');
      await tx.query("UPDATE sellers SET bio = 'By SQL'");
      await tx.query("UPDATE categories SET name = 'By SQL' WHERE slug = 'ceramics'");
    });
    await oneSecondOfReads(fleet.pods, ...paths, '/sellers/kiln', '/categories');

    expect(await everywhere('/listings/mug')).toMatchObject(both({ stock: 99 }));
    expect(await everywhere('/listings/deleted')).toEqual(both(404));
    expect(await everywhere('/listings/moved')).toEqual(both(404));
    expect(await everywhere('/sellers/kiln')).toMatchObject(both({ bio: 'By SQL' }));
    for (const { categories } of await everywhere('/categories')) {
      expect(categories).toContainEqual({ slug: 'ceramics', name: 'By SQL', attributes: {} });
    }
  });

  it('shows a change that commits after a later one was delivered', async () => {
    await post('/sellers', seller({ id: 'other' }));
    const commit = await hold(fleet.database, "UPDATE listings SET stock = 7 WHERE id = 'mug'");
    await sql("UPDATE sellers SET bio = 'Later, but first' WHERE id = 'other'");
    await outboxDelivered(fleet.database);
    await cacheOn(fleet.pods, '/listings/mug');
    await commit();
    await oneSecondOfReads(fleet.pods, '/listings/mug');
    expect(await everywhere('/listings/mug')).toMatchObject(both({ stock: 7 }));
  });

  it('is not held up by ids that the API would refuse', async () => {
    await sql(`
      INSERT INTO categories (slug, name)
      SELECT unnest(ARRAY['', 'a b', '{x}:*', 'é😀', E'line\\nbreak', repeat('long', 2000)]), 'Odd'`);
    await sql('INSERT INTO sellers (id, name) SELECT slug, name FROM categories');
    await outboxDelivered(fleet.database);
    await fleet.reader.http.get('/sellers/ceramics').expect(200);
  });

  it('shows a truncation', async () => {
    const paths = ['/listings/mug', '/sellers/kiln', '/categories'];
    await cacheOn(fleet.pods, ...paths);
    await sql('TRUNCATE categories, sellers CASCADE');
    await oneSecondOfReads(fleet.pods, ...paths);
    expect(await Promise.all(paths.map(everywhere))).toEqual(
      [404, 404, { categories: [] }].map(both),
    );
    await homePageIsEmpty();
  });

  async function homePageIsEmpty() {
    const isEmpty = ({ categories }) => categories.length === 0;
    await waitUntil(async () => (await everywhere('/trending')).every(isEmpty), 'no ranking');
  }
});

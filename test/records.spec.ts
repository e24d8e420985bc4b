import fc from 'fast-check';
import { useApp } from './support/app.js';
import { queueBehind } from './support/locks.js';
import { category, listing, review, sale, seller, stock } from './support/records.js';
import { useServers } from './support/servers.js';

const app = useApp(useServers());
beforeAll(() => stock(app));

const post = (path, body) => app.admin.post(path).send(body);
const read = async (path) => (await app.http.get(path).expect(200)).body;
const rows = (sql) => app.database.query(sql);
const numbered = (count, make) => Array.from({ length: count }, (_, at) => make(at));

const UNSTEERED = {
  trending: true,
  productId: null,
  updatedAt: expect.stringMatching(/\.\d{6}Z$/),
};

describe('writing', () => {
  it('gives back what was written, with initial values for what was left out', async () => {
    expect(await read('/listings/mug')).toEqual(
      listing({ status: 'active', attributes: {}, ...UNSTEERED }),
    );
    expect(await read('/sellers/kiln')).toEqual(seller({ bio: null }));
    expect(await rows(`SELECT trending FROM categories`)).toEqual([{ trending: true }]);
  });

  it('lists categories bytewise by slug, hidden ones too', async () => {
    await post('/categories', [
      category({ slug: 'art', trending: false }),
      category({ slug: 'Zen' }),
    ]);
    expect((await read('/categories')).categories).toEqual(
      ['Zen', 'art', 'ceramics'].map((slug) => category({ slug, attributes: {} })),
    );
  });

  it('takes 1,000 items, and a retry duplicates and rewrites nothing', async () => {
    const batch = numbered(1000, (at) => sale({ id: `bulk-${at}` }));
    const versions = () => rows(`SELECT xmin::text FROM sales WHERE id LIKE 'bulk-%'`);
    await post('/sales', batch).expect(200, { written: 1000 });
    const first = await versions();
    await post('/sales', batch).expect(200, { written: 1000 });
    expect(first).toHaveLength(1000);
    expect(await versions()).toEqual(first);
  });

  it('takes an empty batch', async () => {
    expect((await post('/reviews', [])).body).toEqual({ written: 0 });
  });

  it('keeps an omitted field, replaces a given one and clears a null one, in one batch', async () => {
    await post(
      '/sellers',
      ['a', 'b', 'c'].map((id) => seller({ id, bio: 'old' })),
    );
    await post('/sellers', [
      seller({ id: 'a', name: 'Renamed' }),
      seller({ id: 'b', bio: 'new' }),
      seller({ id: 'c', bio: null }),
    ]).expect(200);
    expect(await read('/sellers/a')).toEqual({ id: 'a', name: 'Renamed', bio: 'old' });
    expect((await read('/sellers/b')).bio).toBe('new');
    expect((await read('/sellers/c')).bio).toBeNull();
  });

  it('takes an integer id as its digits, and keeps the zeros of a string', async () => {
    await post('/sellers', [seller({ id: 7, name: 'Seven' }), seller({ id: '007' })]).expect(200);
    expect(await read('/sellers/7')).toMatchObject({ id: '7', name: 'Seven' });
    expect(await read('/sellers/007')).toMatchObject({ id: '007' });
  });

  it('keeps the largest numbers exactly', async () => {
    const dear = listing({ id: 'dear', priceCents: 2 ** 53 - 1, stock: 2 ** 31 - 1 });
    await post('/listings', dear).expect(200);
    expect(await read('/listings/dear')).toMatchObject(dear);
  });

  it('gives any text back unchanged', async () => {
    const awkward = [
      'NULL',
      '{"a",b}',
      `'); DROP TABLE sellers; --`,
      '\\',
      ' padded ',
      '\uFEFFé\r\n',
    ];
    const unicode = fc.string({ unit: 'binary', minLength: 1 }).filter((s) => !s.includes('\0'));
    const names = [...awkward, ...fc.sample(unicode, { seed: 1, numRuns: 300 })];
    const sellers = names.map((name, at) => ({ id: `text-${1000 + at}`, name, bio: name }));
    await post('/sellers', sellers).expect(200);
    expect(await rows(`SELECT * FROM sellers WHERE id LIKE 'text-%' ORDER BY id`)).toEqual(sellers);
  });

  it.each([
    '2025-01-31T09:30:00Z',
    '2025-01-31t09:30:00.000000000z',
    ' 2025-01-31 11:30:00+02:00 ',
    '2025-01-30T23:00:00-10:30',
  ])('reads "%s" as the same instant', async (soldAt) => {
    await post('/sales', sale({ id: 'timed', soldAt })).expect(200);
    const [{ sold_at }] = await rows(`SELECT sold_at FROM sales WHERE id = 'timed'`);
    expect(sold_at.toISOString()).toBe('2025-01-31T09:30:00.000Z');
  });

  it.each([
    ['sales', sale],
    ['reviews', review],
  ])('deletes one of the %s, and again without complaint', async (table, make) => {
    await post(`/${table}`, [make({ id: 'x-gone' }), make({ id: 'x-kept' })]).expect(200);
    await app.admin.delete(`/${table}/x-gone`).expect(204);
    await app.admin.delete(`/${table}/x-gone`).type('json').expect(204);
    expect(await rows(`SELECT id FROM ${table} WHERE id LIKE 'x-%'`)).toEqual([{ id: 'x-kept' }]);
  });

  it('patches the given fields and answers the record', async () => {
    await post('/listings', listing({ id: 'bowl' }));
    const expected = listing({
      id: 'bowl',
      stock: 0,
      status: 'archived',
      attributes: {},
      ...UNSTEERED,
    });
    for (const changes of [{ stock: 0, status: 'Archived' }, {}]) {
      expect((await app.admin.patch('/listings/bowl').send(changes).expect(200)).body).toEqual(
        expected,
      );
    }
    await app.admin.patch('/sellers/nobody').send({ name: 'x' }).expect(404);
    expect(await read('/listings/bowl')).toEqual(expected);
  });
});

describe('refusing', () => {
  it.each([
    ['/categories', category({ slug: 'a b' }), 'slug', /1 to 64/],
    ['/categories', category({ trending: 'no' }), 'trending', /true or false/],
    ['/categories', category({ trending: null }), 'trending', /true or false/],
    ['/listings', listing({ category: 'a b' }), 'category', /1 to 64/],
    ...['', 'x'.repeat(129), 'a,b', 'a\n', '\x7f', '\x85', '\ud83d'].map((id) => [
      '/sellers',
      seller({ id }),
      'id',
      /1 to 128/,
    ]),
    ['/sellers', seller({ id: 2 ** 53 }), 'id', /below 2\^53/],
    ['/sellers', seller({ id: 1.5 }), 'id', /integer/],
    ['/sellers', seller({ name: undefined }), 'name', /is required/],
    ['/sellers', seller({ name: '' }), 'name', /empty/],
    ['/sellers', seller({ name: 'a\0b' }), 'name', /NUL/],
    ['/sellers', seller({ bio: 'a\ud83d' }), 'bio', /surrogate/],
    ['/sellers', seller({ nmae: 'x' }), 'nmae', /not one of the fields id, name, bio/],
    ['/sellers', seller({ constructor: 'x' }), 'constructor', /not one of/],
    ['/sellers', seller({ ['__proto__']: { bio: 'x' } }), '__proto__', /not one of/],
    ['/listings', listing({ priceCents: 19.99 }), 'priceCents', /whole number/],
    ['/listings', listing({ priceCents: 2 ** 53 }), 'priceCents', /whole number/],
    ['/listings', listing({ stock: 2 ** 31 }), 'stock', /0 to 2147483647/],
    ['/listings', listing({ stock: -1 }), 'stock', /0 to/],
    ['/listings', listing({ status: 'sold' }), 'status', /active, archived/],
    ['/sales', sale({ quantity: 0 }), 'quantity', /from 1/],
    ['/sales', sale({ soldAt: '2025-01-31T09:30:00' }), 'soldAt', /ambiguous/],
    ['/sales', sale({ soldAt: '2025-02-30T09:30:00Z' }), 'soldAt', /RFC 3339/],
    ['/sales', sale({ soldAt: 1738315800 }), 'soldAt', /RFC 3339/],
    ['/sales', sale({ soldAt: '0000-01-01T00:00:00Z' }), 'soldAt', /year/],
    ['/sales', sale({ soldAt: '2025-01-31T09:30:00+16:00' }), 'soldAt', /offset/],
    ['/sales', sale({ soldAt: `2025-01-31T09:30:00.${'1'.repeat(200)}Z` }), 'soldAt', /decimals/],
    ['/reviews', review({ rating: 6 }), 'rating', /1 to 5/],
  ])('%s, case %#, names the field', async (path, item, field, reason) => {
    const detail = expect.stringMatching(reason);
    expect((await post(path, item).expect(400)).body.errors).toEqual([{ field, detail }]);
    expect((await post(path, [item]).expect(400)).body.errors).toEqual([
      { index: 0, field, detail },
    ]);
  });

  it.each([
    [400, { rating: 0 }, 'Item 1: rating must be a whole number from 1 to 5'],
    [400, { id: '1' }, 'Item 1: id repeats that of item 0'],
    [422, { listingId: 'ghost' }, 'Item 1: listingId refers to "ghost", which does not exist'],
  ])('answers %d and writes nothing for one item with %j', async (status, fields, detail) => {
    const response = await post('/reviews', [review({ id: 1 }), review(fields)]);
    expect(response.body).toMatchObject({ status, detail, errors: [{ index: 1 }] });
    expect(await rows(`SELECT FROM reviews WHERE id = '1'`)).toEqual([]);
  });

  it('names each unknown reference', async () => {
    const batch = [listing({ id: 'p', sellerId: 'no' }), listing({ id: 'q', category: 'no' })];
    expect((await post('/listings', batch).expect(422)).body.errors).toMatchObject([
      { index: 0, field: 'sellerId' },
      { index: 1, field: 'category' },
    ]);
  });

  it.each([
    [422, { stock: 1, category: 'no' }, 'category'],
    [400, { stock: 1, id: 'other' }, 'id'],
  ])('answers %d to a patch of %j, and changes nothing', async (status, changes, field) => {
    const { body } = await app.admin.patch('/listings/mug').send(changes).expect(status);
    expect(body.errors).toEqual([{ field, detail: expect.any(String) }]);
    expect((await read('/listings/mug')).stock).toBe(12);
  });

  it('refuses 1,001 items without looking at them, and lists at most 20 errors', async () => {
    const tooMany = await post(
      '/sales',
      numbered(1001, () => ({})),
    ).expect(400);
    expect(tooMany.body.detail).toBe('The body must have at most 1000 items');
    const allWrong = await post(
      '/sales',
      numbered(1000, () => null),
    ).expect(400);
    expect(allWrong.body.detail).toBe('Item 0 must be a JSON object (and 999 more)');
    expect(allWrong.body.errors).toHaveLength(20);
  });
});

describe('under concurrency', () => {
  const behind = (sql, ...requests) => queueBehind(app.database, sql, ...requests);

  it('keeps the value that another writer gave an omitted field meanwhile', async () => {
    await post('/listings', listing({ id: 'raced' }));
    await behind(
      `UPDATE listings SET status = 'archived' WHERE id = 'raced'`,
      post('/listings', listing({ id: 'raced', stock: 1 })),
    );
    expect(await read('/listings/raced')).toMatchObject({ stock: 1, status: 'archived' });
  });

  it('keeps an omitted field of a row that another writer created meanwhile', async () => {
    await behind(
      `INSERT INTO sellers VALUES ('fresh', 'First', 'Their bio')`,
      post('/sellers', { id: 'fresh', name: 'Second' }),
    );
    expect(await read('/sellers/fresh')).toEqual({ id: 'fresh', name: 'Second', bio: 'Their bio' });
  });

  it('lets patches of different fields both last', async () => {
    await post('/listings', listing({ id: 'shared' }));
    await behind(
      `SELECT FROM listings WHERE id = 'shared' FOR UPDATE`,
      app.admin.patch('/listings/shared').send({ stock: 1 }),
      app.admin.patch('/listings/shared').send({ priceCents: 2 }),
    );
    expect(await read('/listings/shared')).toMatchObject({ stock: 1, priceCents: 2 });
  });

  it('does not deadlock on batches in opposite orders', async () => {
    const batch = ['d1', 'd2', 'd3'].map((id) => listing({ id }));
    await post('/listings', batch);
    const statuses = await behind(
      `SELECT FROM listings WHERE id = 'd2' FOR UPDATE`,
      post('/listings', batch),
      post('/listings', batch.toReversed()),
    );
    expect(statuses).toEqual([200, 200]);
  });

  it('answers 422 when a reference is deleted meanwhile', async () => {
    await post('/listings', listing({ id: 'doomed' }));
    const statuses = await behind(
      `DELETE FROM listings WHERE id = 'doomed'`,
      post('/sales', sale({ listingId: 'doomed' })),
    );
    expect(statuses).toEqual([422]);
  });

  it('takes overlapping batches for all five tables at once, in any order', async () => {
    const ids = numbered(40, (at) => `m${at}`);
    const tables = Object.entries({
      categories: (id, n) => category({ slug: id, name: `n${n}` }),
      sellers: (id, n) => seller({ id, name: `n${n}` }),
      listings: (id, n) => listing({ id, sellerId: id, category: ids[n], stock: n }),
      sales: (id, n) => sale({ id, listingId: id, quantity: n + 1 }),
      reviews: (id, n) => review({ id, listingId: ids[n] }),
    });
    for (const [table, make] of tables)
      await post(
        `/${table}`,
        ids.map((id) => make(id, 0)),
      );
    const orders = fc.sample(fc.shuffledSubarray(ids, { minLength: 30 }), { seed: 2, numRuns: 40 });
    const responses = await Promise.all(
      orders.map((order, n) => {
        const [table, make] = tables[n % tables.length];
        return post(
          `/${table}`,
          order.map((id) => make(id, n)),
        );
      }),
    );
    expect(responses.map(({ status }) => status)).toEqual(orders.map(() => 200));
  });
});

import { type TestApp, useApp } from './support/app.js';
import { hold, queueBehind } from './support/locks.js';
import { category, listing, review, sale, seller, stock } from './support/records.js';
import { useServers } from './support/servers.js';

const app: TestApp = useApp(useServers());
beforeAll(() => stock(app));

const post = (path: string, body: object) => app.admin.post(path).send(body);
const patch = (body: object) => app.admin.patch('/listings').send(body);
const read = async (path: string) => (await app.http.get(path).expect(200)).body;
const many = async (...ids: string[]) => (await read(`/listings?ids=${ids.join(',')}`)).listings;
const create = (...ids: string[]) =>
  post(
    '/listings',
    ids.map((id) => listing({ id })),
  ).expect(200);
const rows = (sql: string) => app.database.query(sql);
const behind = (sql: string, ...requests: PromiseLike<{ status: number }>[]) =>
  queueBehind(app.database, sql, ...requests);

describe('GET /listings', () => {
  it('answers in the order asked, each id once, across blanks and repeated parameters', async () => {
    await create('a', 'b');
    const path = '/listings?ids=b,no,,mug,b,&ids=a,gone,no';
    const { body } = await app.http.get(path).expect('Cache-Control', 'no-cache');
    expect(body).toEqual({
      listings: await Promise.all(['b', 'mug', 'a'].map((id) => read(`/listings/${id}`))),
      missing: ['no', 'gone'],
    });
    expect(await read('/listings?ids=')).toEqual({ listings: [], missing: [] });
  });

  it('takes 100 ids of 128 characters, and names the cause of each refusal', async () => {
    const ids = Array.from({ length: 101 }, (_, at) => String(at).padStart(128, 'x'));
    const most = ids.slice(1);
    expect((await read(`/listings?ids=${most.join('%2C')}`)).missing).toEqual(most);
    for (const [query, status, detail] of [
      ['', 400, 'ids is required'],
      [`ids=${ids.join(',')}`, 400, 'ids must have at most 100 ids'],
      ['ids=a,b%00', 400, 'Item 1: ids must be 1 to 128'],
      [`ids=${most.join(',').replaceAll('xxxx', '%23%23')}`, 431, 'fewer ids'],
    ] as const) {
      const { body } = await app.http.get(`/listings?${query}`).expect(status);
      expect(body.detail).toContain(detail);
    }
  });
});

describe('PATCH /listings', () => {
  it('changes only the given fields, which the next read sees', async () => {
    await create('p1', 'p2', 'p3');
    const before = await many('p1', 'p2', 'p3');
    const changes = [
      { id: 'p1', priceCents: 0 },
      { id: 'p2', stock: 0, status: 'archived' },
      { id: 'p3' },
    ];
    await patch(changes).expect(200, { written: 3, skipped: 0 });
    expect(await many('p1', 'p2', 'p3')).toEqual(
      changes.map((change, at) => ({ ...before[at], ...change, updatedAt: expect.any(String) })),
    );
    // An unchanged write advances the time, so that an older one cannot undo it.
    expect((await many('p3'))[0].updatedAt > before[2].updatedAt).toBe(true);
    await patch([]).expect(200, { written: 0, skipped: 0 });
  });

  it.each([
    [422, { id: 'ghost' }, 'id refers to "ghost", which does not exist'],
    [422, { id: 'other', sellerId: 'no' }, 'sellerId refers to "no", which does not exist'],
    [400, { id: 'mug' }, 'id repeats that of item 0'],
    [400, { stock: 1 }, 'id is required'],
    [400, { id: 'other', title: null }, 'title must be a string'],
  ])('answers %d to %j, and changes nothing', async (status, item, detail) => {
    await create('other');
    const { body } = await patch([{ id: 'mug', stock: 1 }, item]).expect(status);
    expect(body.detail).toBe(`Item 1: ${detail}`);
    expect(await rows(`SELECT stock FROM listings WHERE id = 'mug'`)).toEqual([{ stock: 12 }]);
  });

  it('applies to what another writer has committed meanwhile', async () => {
    const ids = ['restocked', 'retitled'];
    await create(...ids);
    await behind(
      `UPDATE listings SET stock = 1, title = CASE id WHEN 'retitled' THEN 'Theirs' ELSE title END
       WHERE id IN ('restocked', 'retitled')`,
      patch(ids.map((id) => ({ id, stock: 12 }))),
    );
    expect(await many(...ids)).toMatchObject([{ stock: 12 }, { stock: 12, title: 'Theirs' }]);
  });

  it('changes nothing if a listing is deleted meanwhile', async () => {
    await create('stays', 'goes');
    const feed = patch(['stays', 'goes'].map((id) => ({ id, stock: 1 })));
    expect(await behind(`DELETE FROM listings WHERE id = 'goes'`, feed)).toEqual([422]);
    expect(await rows(`SELECT stock FROM listings WHERE id = 'stays'`)).toEqual([{ stock: 12 }]);
  });

  it('does not deadlock with other batches, in whatever order the rows lie', async () => {
    const ids = ['d3', 'd2', 'd1'];
    for (const id of ids) await create(id);
    // With statistics, Postgres reads a small table in the order of its rows.
    await rows('ANALYZE listings');
    const statuses = await behind(
      `SELECT FROM listings WHERE id = 'd2' FOR UPDATE`,
      patch(ids.map((id) => ({ id, stock: 1 }))),
      post(
        '/listings',
        ids.map((id) => listing({ id })),
      ),
      patch(ids.toReversed().map((id) => ({ id, stock: 2 }))),
    );
    expect(statuses).toEqual([200, 200, 200]);
  });

  it('does not wait for a sale that is being added', async () => {
    const commit = await hold(app.database, `INSERT INTO sales VALUES ('open', 'mug', 1, now())`);
    const { status } = await patch([{ id: 'mug', priceCents: 1 }]);
    await commit();
    expect(status).toBe(200);
  });
});

describe('DELETE', () => {
  it('takes a listing with its sales and reviews, and no others', async () => {
    const ids = ['x-gone', 'x-kept'];
    await create(...ids);
    await post(
      '/sales',
      ids.map((id) => sale({ id, listingId: id })),
    ).expect(200);
    await post(
      '/reviews',
      ids.map((id) => review({ id, listingId: id })),
    ).expect(200);
    await many(...ids);
    await app.admin.delete('/listings/x-gone').expect(204);
    await app.http.get('/listings/x-gone').expect(404);
    await app.admin.delete('/listings/x-gone').expect(204);
    for (const table of ['listings', 'sales', 'reviews']) {
      expect(await rows(`SELECT id FROM ${table} WHERE id LIKE 'x-%'`)).toEqual([{ id: 'x-kept' }]);
    }
  });

  it('takes a sale that was being added', async () => {
    await create('busy');
    const adding = `INSERT INTO sales VALUES ('late', 'busy', 1, now())`;
    expect(await behind(adding, app.admin.delete('/listings/busy'))).toEqual([204]);
    expect(await rows(`SELECT FROM sales WHERE id = 'late'`)).toEqual([]);
  });

  it('refuses a sale that comes later, and lets a batch move sales away', async () => {
    await create('moving');
    const ids = ['m3', 'm2', 'm1'];
    for (const id of ids) await post('/sales', sale({ id, listingId: 'moving' })).expect(200);
    const statuses = await behind(
      `SELECT FROM sales WHERE id = 'm2' FOR UPDATE`,
      post(
        '/sales',
        ids.map((id) => sale({ id })),
      ),
      app.admin.delete('/listings/moving'),
      post('/sales', sale({ id: 'm4', listingId: 'moving' })),
    );
    expect(statuses).toEqual([200, 204, 422]);
    expect(await rows(`SELECT FROM sales WHERE id LIKE 'm_'`)).toHaveLength(3);
  });

  it('takes a seller or a category only once it has no listings', async () => {
    await post('/sellers', seller({ id: 'brief' }));
    await post('/categories', category({ slug: 'brief' }));
    await post(
      '/listings',
      listing({ id: 'last', sellerId: 'brief', category: 'brief', status: 'archived' }),
    );
    for (const path of ['/sellers/brief', '/categories/brief']) {
      const { body } = await app.admin.delete(path).expect(409);
      expect(body.detail).toContain('"brief" still has listings');
    }
    await app.admin.delete('/listings/last').expect(204);

    await read('/sellers/brief');
    await app.admin.delete('/sellers/brief').expect(204);
    await app.http.get('/sellers/brief').expect(404);
    expect((await read('/categories')).categories).toHaveLength(2);
    await app.admin.delete('/categories/brief').expect(204);
    expect((await read('/categories')).categories).toHaveLength(1);
  });

  it('keeps a seller whose first listing was being added', async () => {
    await post('/sellers', seller({ id: 'new' }));
    const adding = `INSERT INTO listings VALUES ('first', 'new', 'ceramics', 'First', 1, 1)`;
    expect(await behind(adding, app.admin.delete('/sellers/new'))).toEqual([409]);
  });
});

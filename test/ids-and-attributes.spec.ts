import { get } from 'node:http';
import { Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import { importCsv } from '../apps/catalog-api/src/import/import.js';
import { useApp } from './support/app.js';
import { LISTINGS } from './support/import.js';
import { logged } from './support/logs.js';
import { category, listing, sale, seller, stock } from './support/records.js';
import { useServers } from './support/servers.js';

const app = useApp(useServers());
beforeAll(() => stock(app));

const post = (path: string, body: object | string) => app.admin.post(path).type('json').send(body);
const read = async (path: string) => (await app.http.get(path).expect(200)).body;
const quoted = (cell: string) => `"${cell.replaceAll('"', '""')}"`;
const load = (...lines: string[]) =>
  importCsv(
    app.database,
    'listings',
    Readable.from([Buffer.from(lines.join('\n'))]),
    {},
    { note() {}, progress() {}, committing() {} },
  );

describe('ids', () => {
  const IDS = [
    'TS.RED/M',
    '#1001',
    'a b+c',
    'a/',
    '{a}@b:*',
    '%2F?x=1&y;z',
    `'"\\`,
    'Größe',
    '🏺'.repeat(128),
  ];

  it.each([...IDS, ' a ', 'NULL'])('keep case %# as text on every route', async (id) => {
    const encoded = encodeURIComponent(id);
    const path = `/listings/${encoded}`;
    await post('/sellers', seller({ id })).expect(200);
    await post('/listings', listing({ id, sellerId: id })).expect(200);
    await post('/sales', sale({ id, listingId: id })).expect(200);
    expect(await read(path)).toMatchObject({ id, sellerId: id });
    await app.admin.patch(path).send({ stock: 1 }).expect(200);
    await app.admin
      .patch('/listings')
      .send([{ id, priceCents: 2 }])
      .expect(200);
    expect((await read(`/listings?ids=${encoded}`)).listings).toMatchObject([
      { id, stock: 1, priceCents: 2 },
    ]);

    const inspect = async (key: string) =>
      (await app.admin.get('/admin/cache/listing').query({ key }).expect(200)).body.entries[0];
    const entry = await inspect(id);
    expect([entry.state, (await inspect(entry.key)).state]).toEqual(['fresh', 'fresh']);
    await app.admin.delete(`/admin/cache/listing?key=${encoded}`).expect(204);
    expect((await inspect(entry.key)).state).toBe('absent');

    await app.admin.delete(`/sellers/${encoded}`).expect(409);
    expect(logged(/answered 409/)[0]!.message).toContain(`"${id}" still has`);
    await app.admin.delete(path).expect(204);
    await app.http.get(path).expect(404);
  });

  it.each(['.', '..'])('serve "%s" in a list, and in a path that is sent as it is', async (id) => {
    await post('/listings', listing({ id })).expect(200);
    expect((await read(`/listings?ids=${id}`)).listings).toMatchObject([{ id }]);
    const body = await new Promise((done) =>
      get(app.url, { path: `/listings/${id}` }, (response) => done(json(response))),
    );
    expect(body).toMatchObject({ id });
  });

  it('are imported', async () => {
    await load(LISTINGS, ...IDS.map((id) => `${quoted(id)},kiln,ceramics,Imported,1,1`));
    const stored = await app.database.query<{ id: string }>(
      `SELECT id FROM listings WHERE title = 'Imported'`,
    );
    expect(stored.map(({ id }) => id).sort()).toEqual(IDS.toSorted());
  });
});

describe('attributes', () => {
  const GIVEN = String.raw`{"z":["é\n\"\\",1.5,null],"a":{"toJSON":true},"__proto__":{"b":1},"constructor":""}`;
  const attributes: object = JSON.parse(GIVEN);
  const shown = async (id: string) => JSON.stringify((await read(`/listings/${id}`)).attributes);

  it('come back as given, and last until a write gives others', async () => {
    await post('/categories', category({ attributes })).expect(200);
    await post('/categories', category({ name: 'Pottery' })).expect(200);
    expect(JSON.stringify((await read('/categories')).categories[0].attributes)).toBe(GIVEN);

    await post('/listings', listing({ attributes })).expect(200);
    await post('/listings', listing({ stock: 1 })).expect(200);
    await app.admin
      .patch('/listings')
      .send([{ id: 'mug', stock: 2 }])
      .expect(200);
    const { text } = await app.admin.patch('/listings/mug').send({ stock: 3 });
    expect(text).toContain(GIVEN);
    expect(await shown('mug')).toBe(GIVEN);
    expect((await app.http.get('/listings?ids=mug')).text).toContain(GIVEN);

    await app.admin
      .patch('/listings')
      .send([{ id: 'mug', attributes: { a: 1 } }])
      .expect(200);
    expect(await shown('mug')).toBe('{"a":1}');
    await app.admin.patch('/listings/mug').send({ attributes: {} }).expect(200);
    expect(await shown('mug')).toBe('{}');
  });

  it('may take 4,096 bytes', async () => {
    await post('/listings', listing({ attributes: { a: 'é'.repeat(2044) } })).expect(200);
  });

  it.each([
    ['JSON object', 'null'],
    ['JSON object', '[]'],
    ['JSON object', '"{}"'],
    ['4096 bytes of JSON, not 4097', `{"a":"x${'é'.repeat(2044)}"}`],
    ['levels deep', `{"a":${'['.repeat(100_000)}${']'.repeat(100_000)}}`],
    ['2^53', '{"a":[12345678901234567890]}'],
    ['2^53', '{"a":-1e999}'],
    ['NUL', String.raw`{"\u0000":1}`],
    ['surrogate', String.raw`{"a":"\ud83d"}`],
  ])('are refused with "%s"', async (cause, given) => {
    const { body } = await post('/categories', `{"slug":"a","name":"A","attributes":${given}}`);
    expect(body.errors).toEqual([{ field: 'attributes', detail: expect.stringContaining(cause) }]);
  });

  it('must be an object for other programs too', async () => {
    for (const table of ['categories', 'listings']) {
      const write = app.database.query(`UPDATE ${table} SET attributes = '[]'`);
      await expect(write).rejects.toThrow('check constraint');
    }
  });

  it('are imported from a cell of JSON, and kept by an empty one', async () => {
    const withCell = (cell: string) =>
      load(`${LISTINGS},attributes`, `csv,kiln,ceramics,Mug,1,1,${cell}`);
    await withCell(quoted(JSON.stringify(attributes, null, 2)));
    await withCell('');
    await expect(withCell('{red}')).rejects.toThrow(
      'line 2, column "attributes": "{red}" must be a JSON object',
    );
    expect(await shown('csv')).toBe(GIVEN);
  });
});

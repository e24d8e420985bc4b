import { once } from 'node:events';
import { type AddressInfo, connect } from 'node:net';
import { waitUntil } from '#local-stack';
import { createAdapter } from '../apps/catalog-api/src/http/adapter.js';
import { startApp, useApp } from './support/app.js';
import { answers, cacheOn, outboxDelivered, useFleet } from './support/fleet.js';
import { logged } from './support/logs.js';
import { total } from './support/metrics.js';
import { listing, sale, stock } from './support/records.js';
import { useServers } from './support/servers.js';

const servers = useServers();

describe('a pod that is silently cut off from Postgres', () => {
  const fleet = useFleet(servers);

  it('holds no lock, so the others load what it cannot', async () => {
    const { writer, reader, redis, namespace } = fleet;
    await stock(writer);
    await writer.admin.post('/listings').send(listing({ id: 'cup' }));
    await cacheOn(fleet.pods, '/sellers/kiln');
    reader.toPostgres.hold();
    const stuck = [reader.http.get('/listings/mug').then(({ status }) => status)];
    await waitUntil(
      async () => (await total([reader], /loads_running.*"listing"/)) === 1,
      'its load',
    );
    // A lock that was renewed would last until the load's timeout, when its caller gets 503.
    const winner = await Promise.race([stuck[0], answers([writer], '/listings/mug')]);
    expect(winner).toMatchObject([{ id: 'mug' }]);

    stuck.push(reader.http.get('/listings/cup').then(({ status }) => status));
    await waitUntil(
      async () => (await total([reader], /loads_running.*"listing"/)) === 2,
      'the next',
    );
    expect(await redis.keys(`*${namespace}:listing*:lock`)).toEqual([]);
    reader.toPostgres.restore();
    await Promise.all(stuck);
  });
});

it('keeps the prices of two databases apart on one namespace, and logs the mix-up', async () => {
  const one = await startApp(servers);
  const other = await startApp(servers, { CACHE_NAMESPACE: one.settings.cacheNamespace });
  for (const app of [one, other]) await stock(app);
  await other.admin.patch('/listings/mug').send({ priceCents: 1 }).expect(200);
  const priceOn = async ({ http }) => (await http.get('/listings/mug')).body.priceCents;
  await waitUntil(async () => {
    const prices = await Promise.all([one, other, one, other].map(priceOn));
    expect(prices).toEqual([2400, 1, 2400, 1]);
    return logged(/Pods on another Postgres/).length > 0;
  }, 'the log line');
  await Promise.all([one.stop(), other.stop()]);
});

describe('one stored row', () => {
  const app = useApp(servers);
  const PATHS = [
    '/trending',
    '/trending/ceramics',
    '/categories',
    '/listings/mug',
    '/listings?ids=mug',
  ];
  beforeAll(async () => {
    await stock(app);
    await app.admin.post('/sales').send(sale({ soldAt: new Date(Date.now() - 60_000) }));
  });
  async function expectAllRoutesToWork() {
    await outboxDelivered(app.database);
    await app.admin.post('/admin/cache/trending/refresh').expect(200);
    for (const path of PATHS) await app.http.get(path).expect(200);
    for (const path of ['/home', '/shelves/ceramics'])
      await app.http.get(path).expect(200, /:2400,/);
    await app.http.get('/trending').expect('cache-status', /; hit/);
  }

  it.each([
    ['numbers that JavaScript lacks', '{"a":1e999,"b":-0.0,"__proto__":{"c":1e9999999}}'],
    ['escapes that are no text', '{"a":"\\u0000","b":"\\ud800"}'],
    ['5,000 levels', `{"a":${'['.repeat(5000)}${']'.repeat(5000)}}`],
  ])('breaks no route and fools no auditor with %s', async (_, attributes) => {
    for (const table of ['listings', 'categories'])
      await app.database.query(`UPDATE ${table} SET attributes = $1`, [attributes]);
    await expectAllRoutesToWork();
    const checks = await total([app], /audit_checks/);
    await waitUntil(async () => (await total([app], /audit_checks/)) > checks, 'an audit');
    expect(await total([app], /audit_mismatches/)).toBe(0);
  });

  it('stays readable and writable with 9 MB of text, though new text has a limit', async () => {
    await app.database.query("UPDATE listings SET title = repeat('x', 9000000), attributes = '{}'");
    await app.database.query("UPDATE categories SET name = repeat('x', 9000000)");
    await expectAllRoutesToWork();
    const patch = (body: object) => app.admin.patch('/listings/mug').send(body);
    expect((await patch({ stock: 3 }).expect(200)).body.title).toHaveLength(9_000_000);
    await patch({ title: '🫖'.repeat(1001) }).expect(400, /title must be at most 1000 characters/);
    await patch({ title: '🫖'.repeat(1000) }).expect(200);
  });

  it('is not changed under an If-Match that no weak tag can meet', async () => {
    const { etag } = (await app.http.get('/listings/mug')).headers;
    const patch = (tag) =>
      app.admin.patch('/listings/mug').set('if-match', tag).send({ stock: 77 });
    await patch(etag)
      .expect(412)
      .expect('content-type', /problem/);
    expect((await app.http.get('/listings/mug')).body.stock).not.toBe(77);
    await patch('*').expect(200);
  });
});

it('answers 408 when a body takes longer than the limit, however it trickles in', async () => {
  const fastify = createAdapter(() => {}, 300).getInstance();
  fastify.post('/', () => 'read');
  await fastify.listen({ port: 0, host: '127.0.0.1' });
  const socket = connect((fastify.server.address() as AddressInfo).port, '127.0.0.1');
  socket
    .on('error', () => {})
    .write(
      'POST / HTTP/1.1\r\nHost: shop\r\nContent-Type: application/json\r\nContent-Length: 100\r\n\r\n',
    );
  const trickle = setInterval(() => socket.write(' '), 50);
  const [answer] = await once(socket, 'data');
  clearInterval(trickle);
  socket.destroy();
  await fastify.close();
  expect(String(answer)).toMatch(/^HTTP\/1.1 408/);
});

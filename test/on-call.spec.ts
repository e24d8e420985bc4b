import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { waitUntil } from '#local-stack';
import { startApp, useApp } from './support/app.js';
import { catalog } from './support/command.js';
import { logged, logs } from './support/logs.js';
import { scrape } from './support/metrics.js';
import { sale, stock } from './support/records.js';
import { ADMIN_TOKEN, useServers } from './support/servers.js';

const ID = 'x-request-id';
const NEW_ID = /^[\da-f]{16}-\w+$/;

const servers = useServers();
const app = useApp(servers, { CORS_ORIGINS: '*' });
beforeAll(() => stock(app));

const fromRunbook = (start: string) =>
  new RegExp(`\n(${start}[^\`]+)`).exec(readFileSync('docs/runbook.md', 'utf8'))![1]!;

function sendRaw(request: string) {
  const socket = connect(Number(new URL(app.url).port), '127.0.0.1');
  socket.write(`${request}\r\nConnection: close\r\n\r\n`);
  return text(socket);
}

describe('X-Request-Id', () => {
  it.each([
    ['get', '/nowhere', 404],
    ['get', '/listings/%E0%A4', 400],
    ['get', '/docs/swagger-ui.css', 200],
    ['head', '/health/live', 200],
    ['post', '/sales', 401],
    ['options', '/categories', 204],
  ])("is the caller's on %s %s", async (method, path, status) => {
    const call = app.http[method](path).set('Access-Control-Request-Method', 'GET');
    await call.set(ID, 'Root=1-a.b:c').expect(status).expect(ID, 'Root=1-a.b:c');
  });

  it('is never cached with an answer, and pages may read it', async () => {
    const read = () => app.http.get('/listings/mug').set('Origin', 'https://shop.example');
    const { headers } = await waitUntil(async () => {
      const response = await read();
      return response.headers['cache-status']?.includes('; hit') ? response : undefined;
    }, 'a hit');
    expect(headers['access-control-expose-headers']).toContain('X-Request-Id');
    await read().set(ID, 'hit').expect(200).expect(ID, 'hit');
    await read().set(ID, 'same').set('If-None-Match', headers.etag!).expect(304).expect(ID, 'same');
  });

  it('is new in place of one that is not sane', async () => {
    const given = ['', 'two words', '"quoted"', 'é', 'x'.repeat(129)];
    const responses = await Promise.all(given.map((id) => app.http.get('/categories').set(ID, id)));
    const ids = new Set(responses.map(({ headers }) => headers[ID]));
    expect([...ids]).toEqual(given.map(() => expect.stringMatching(NEW_ID)));
  });

  it.each([
    ['hello', 400],
    ['GET /health/live HTTP/1.1', 400],
    ['GET /health/live HTTP/1.1\r\nHost: pod\r\nExpect: wonders', 200],
  ])('is on the answer to %j', async (request, status) => {
    expect(await sendRaw(request)).toMatch(new RegExp(`^HTTP/1.1 ${status} .*\n${ID}: \\w`, 's'));
  });
});

describe('the log', () => {
  const lines = () => logged(/^Request /).map(({ message }) => message);

  it('has each refused write with its id, path and cause, and no refused read', async () => {
    await app.admin
      .post('/sales')
      .set(ID, 'a')
      .send(sale({ listingId: 'cup' }));
    await app.http.delete('/sales/s1').set(ID, 'b');
    await app.admin.patch('/sellers/%E0').set(ID, 'c');
    const [, id] = /x-request-id: (\S+)/.exec(await sendRaw('POST /sales HTTP/9'))!;
    await app.http.get('/listings/cup').expect(404);
    await app.admin.post('/sales').send(sale()).expect(200);
    expect(lines()).toEqual([
      expect.stringMatching(/^Request a: POST \/sales answered 422: .*listingId/),
      expect.stringMatching(/^Request b: DELETE \/sales\/s1 answered 401: Send the header/),
      expect.stringMatching(/^Request c: PATCH \/sellers\/%E0 answered 400: .*not a valid url/),
      expect.stringContaining(`Request ${id}: - - answered 400: The request is not valid HTTP.`),
    ]);
  });

  it('has no token or query string, and no line of unbounded length', async () => {
    await app.http.post('/nowhere?access_token=secret').expect(404);
    await app.http.post('/sales').auth('secret', { type: 'bearer' }).expect(401);
    await app.admin.patch(`/sellers/${ADMIN_TOKEN}`).set(ID, ADMIN_TOKEN).send({ name: 'A' });
    await app.http.post(`/${'x'.repeat(10_000)}`).expect(404);
    expect(lines()).toHaveLength(4);
    expect(lines().join()).not.toMatch(new RegExp(`secret|${ADMIN_TOKEN}|x{1001}`));
  });

  it('is bounded under a flood, which hides no 500, and counts what it dropped', async () => {
    const pod = await startApp(servers);
    await pod.database.query('ALTER TABLE sellers RENAME bio TO biography');
    const refuse = () => pod.nest.inject({ method: 'POST', url: '/sales' });
    await Promise.all(Array.from({ length: 250 }, refuse));
    for (const id of ['a', 'b'])
      await pod.admin.patch('/sellers/kiln').set(ID, id).send({ name: id });
    await pod.stop();

    expect(logged(/answered 401/)).toHaveLength(100);
    expect(logged(/^Request [ab]: PATCH \/sellers\/kiln answered 500: .*"bio"/)).toHaveLength(2);
    expect(logs).toContainEqual({
      level: 'warn',
      message: 'Dropped 150 lines about requests answered with 401',
    });
  });
});

it('names the release in --version and in a metric', async () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(await catalog(['--version'])).toMatchObject({ exitCode: 0, stdout: version });
  expect((await scrape(app)).get(`catalog_build_info{version="${version}"}`)).toBe(1);
});

it("brings back disabled triggers with the runbook's SQL", async () => {
  const disabled = () => app.database.query(fromRunbook('SELECT tgrelid'));
  await app.database.query('ALTER TABLE listings DISABLE TRIGGER USER');
  expect(await disabled()).toHaveLength(8);
  for (const sql of fromRunbook('ALTER TABLE listings').split(';')) await app.database.query(sql);
  expect(await disabled()).toEqual([]);
});

it("prunes sales older than 60 days with the runbook's SQL", async () => {
  const soldAt = (hours: number) => new Date(Date.now() - hours * 3_600_000).toISOString();
  const sales = [1439, 1441].map((hours) => sale({ id: `${hours}`, soldAt: soldAt(hours) }));
  await app.admin.post('/sales').send(sales).expect(200);
  await app.database.query(fromRunbook('DELETE FROM sales'));
  expect(await app.database.query('SELECT id FROM sales')).toEqual([{ id: '1439' }]);
});

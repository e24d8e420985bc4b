import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { useApp } from './support/app.js';
import { logged } from './support/logs.js';
import { seller } from './support/records.js';
import { ADMIN_TOKEN, useServers } from './support/servers.js';

const NEXT_TOKEN = 'the-token-that-comes-next';
const SHOP = 'https://shop.example';
const WRITES = [
  ...['categories', 'sellers', 'listings', 'sales', 'reviews'].map((table) => [
    'post',
    `/${table}`,
  ]),
  ['patch', '/sellers/{id}'],
  ['patch', '/listings/{id}'],
  ['patch', '/listings'],
  ['delete', '/categories/{slug}'],
  ['delete', '/sellers/{id}'],
  ['delete', '/listings/{id}'],
  ['delete', '/sales/{id}'],
  ['delete', '/reviews/{id}'],
];

const servers = useServers();
const app = useApp(servers, { ADMIN_TOKEN: `${ADMIN_TOKEN}, ${NEXT_TOKEN}`, CORS_ORIGINS: SHOP });
const plain = useApp(servers, { ADMIN_TOKEN: '' });

const postRaw = (body, type = 'application/json') =>
  app.admin
    .post('/sellers')
    .type(type)
    .serialize((bytes) => bytes)
    .send(body);

describe('errors', () => {
  const latin1 = Buffer.from('{"id":"a","name":"Zoë"}', 'latin1');

  it.each([
    ['an unknown route', 404, /Cannot GET \/nowhere/, () => app.http.get('/nowhere')],
    ['an unknown route with a body', 404, /Cannot POST/, () => app.http.post('/nowhere').send('x')],
    ['an unknown record', 404, /no listing "x"/, () => app.http.get('/listings/x')],
    ['a bad parameter', 400, /^id must be/, () => app.http.get('/listings/a%00b')],
    ['a long parameter', 400, /^id must be/, () => app.http.get(`/sellers/${'x'.repeat(500)}`)],
    ['a bad URL', 400, /not a valid url/, () => app.http.get('/listings/%E0%A4')],
    ['a huge URL', 431, /too long/, () => app.http.get(`/?${'x'.repeat(20_000)}`)],
    ['bad JSON', 400, /not valid JSON/, () => postRaw('{"id":')],
    ['bytes that are not UTF-8', 400, /utf-8/, () => postRaw(latin1)],
    ['no body', 400, /body must be a JSON object/, () => postRaw('')],
    ['a form', 415, /application\/json/, () => postRaw('id=a', 'form')],
    ['a packed body', 415, /Encoding/, () => postRaw('{}').set('Content-Encoding', 'gzip')],
    ['a body over 2 MB', 413, /too large/, () => postRaw(' '.repeat(2 * 1024 * 1024 + 1))],
  ])('%s is a %d problem', async (_, status, detail, send) => {
    const response = await send();
    expect(response.status).toBe(status);
    expect(response.type).toBe('application/problem+json');
    expect(response.body).toMatchObject({
      type: 'about:blank',
      title: expect.any(String),
      status,
      detail: expect.stringMatching(detail),
    });
  });

  it('answers what is not HTTP with a problem', async () => {
    const socket = connect(Number(new URL(app.url).port), '127.0.0.1');
    socket.write('hello\r\n\r\n');
    expect(await text(socket)).toMatch(/^HTTP\/1.1 400 .*problem\+json.*"status":400/s);
  });

  it('accepts a byte-order mark and a charset', async () => {
    const response = await postRaw(
      `\uFEFF${JSON.stringify(seller())}`,
      'Application/JSON; charset=UTF-8',
    );
    expect(response.body).toEqual({ written: 1 });
  });

  it('logs the cause of a failure, and hides it from the client', async () => {
    await app.database.query('ALTER TABLE sellers RENAME bio TO biography');
    const response = await app.admin.patch('/sellers/kiln').send({ name: 'Kiln' });
    await app.database.query('ALTER TABLE sellers RENAME biography TO bio');
    expect(response.status).toBe(500);
    expect(response.text).not.toMatch(/bio|SELECT|\.ts/);
    expect(logged(/column "bio" does not exist/)).toMatchObject([{ level: 'error' }]);
  });
});

describe('the admin token', () => {
  it.each(WRITES)('guards %s %s', async (method, pattern) => {
    const path = pattern.replace(/\{\w+\}/, 'x');
    const response = await app.http[method](path).expect(401);
    expect(response.headers['www-authenticate']).toBe('Bearer');
    await plain.admin[method](path).expect(403);
  });

  it.each([
    [`Bearer ${NEXT_TOKEN}`, 204],
    [`bearer  ${ADMIN_TOKEN}`, 204],
    [`Bearer ${ADMIN_TOKEN}x`, 401],
    [`Bearer ${ADMIN_TOKEN.slice(0, -1)}`, 401],
    [`Basic ${ADMIN_TOKEN}`, 401],
    ['Bearer', 401],
  ])('answers "%s" with %d', async (header, status) => {
    expect((await app.http.delete('/sales/x').set('Authorization', header)).status).toBe(status);
  });

  it('refuses a stranger before the body has arrived', async () => {
    const headers = { 'content-type': 'application/json', 'content-length': 1_000_000 };
    const unfinished = request(`${app.url}/sales`, { method: 'POST', headers });
    unfinished.write('[');
    const [response] = await once(unfinished, 'response');
    unfinished.destroy();
    expect(response.statusCode).toBe(401);
  });
});

describe('CORS', () => {
  const allowed = async (call, origin = SHOP) =>
    (await call.set('Origin', origin)).headers['access-control-allow-origin'];
  const preflight = (path, method) =>
    app.http.options(path).set('Access-Control-Request-Method', method);

  it('opens the public reads to a listed origin', async () => {
    expect(await allowed(app.http.get('/categories').expect('Vary', /Origin/))).toBe(SHOP);
    expect(await allowed(app.http.get('/listings/none').expect(404))).toBe(SHOP);
    expect(await allowed(app.http.get('/listings?ids=a,b').expect(200))).toBe(SHOP);
    expect(await allowed(preflight('/categories', 'GET').expect(204))).toBe(SHOP);
  });

  it('opens nothing else', async () => {
    expect(await allowed(app.http.get('/categories'), 'https://other.example')).toBeUndefined();
    expect(await allowed(preflight('/categories', 'POST'))).toBeUndefined();
    expect(await allowed(preflight('/admin/cache', 'GET'))).toBeUndefined();
    expect(await allowed(app.admin.delete('/sales/x').expect(204))).toBeUndefined();
    expect(await allowed(plain.http.get('/categories').expect(200))).toBeUndefined();
  });

  it.each([
    ['a refused write', () => app.http.post('/sellers').expect(401)],
    ['a write to no route', () => app.admin.post('/nothing').expect(404)],
    ['an admin read', () => app.admin.get('/admin/cache').expect(200)],
    ["a write's preflight", () => preflight('/sellers', 'POST')],
  ])('gives %s no CORS header of any kind', async (_, call) => {
    const { headers } = await call().set('Origin', SHOP);
    expect(Object.keys(headers).filter((name) => name.startsWith('access-control-'))).toEqual([]);
  });
});

describe('OpenAPI', () => {
  let document;
  beforeAll(async () => (document = (await app.http.get('/docs-json').expect(200)).body));
  const named = ({ $ref }) => document.components.schemas[$ref.split('/').at(-1)];

  it('has a Swagger UI', async () => {
    expect((await app.http.get('/docs')).text).toContain('swagger-ui');
    await app.http.get('/docs/swagger-ui-bundle.js').expect(200);
  });

  it.each(WRITES)('asks for the token on %s %s', (method, path) => {
    expect(document.paths[path][method].security).toEqual([{ bearer: [] }]);
  });

  it('describes parameters, bodies, answers and problems', () => {
    const { get } = document.paths['/listings/{id}'];
    const body = document.paths['/sales'].post.requestBody.content['application/json'].schema;
    expect(get.parameters).toMatchObject([{ name: 'id', in: 'path', required: true }]);
    expect(named(get.responses[200].content['application/json'].schema).required).toContain(
      'status',
    );
    expect(document.paths['/listings'].get.parameters).toMatchObject([
      { name: 'ids', in: 'query', required: true },
    ]);
    expect([named(body.anyOf[0]), body.anyOf[1]]).toMatchObject([
      { required: ['id', 'listingId', 'quantity', 'soldAt'] },
      { type: 'array', maxItems: 1000 },
    ]);
    expect(document.components.schemas.Problem.required).toContain('detail');
  });

  it('names the schema of each body and answer, but for those of the probes', () => {
    const schemas = Object.entries<any>(document.paths)
      .filter(([path]) => !path.startsWith('/health'))
      .flatMap(([, methods]) => Object.values<any>(methods))
      .flatMap(({ requestBody, responses }) => [requestBody, ...Object.values(responses)])
      .flatMap((message) => Object.values<any>(message?.content ?? {}))
      .map(({ schema }) => schema.anyOf?.[0] ?? schema);
    expect(schemas.length).toBeGreaterThan(50);
    expect(schemas.filter((schema) => !schema.$ref || !named(schema))).toEqual([]);
  });

  it('has examples that work', async () => {
    for (const [, path] of WRITES.slice(0, 5)) {
      const { schema } = document.paths[path].post.requestBody.content['application/json'];
      expect((await app.admin.post(path).send(named(schema.anyOf[0]).example)).body).toMatchObject({
        written: 1,
      });
    }
    await app.admin.post('/admin/cache/trending/refresh').expect(200);
    const { categories } = (await app.http.get('/trending?window=24h')).body;
    expect(categories).toMatchObject([{ slug: 'ceramics', salesCount: 1, reviewCount: 1 }]);
  });
});

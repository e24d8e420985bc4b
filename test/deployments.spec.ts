import { readFileSync } from 'node:fs';
import pg from 'pg';
import supertest from 'supertest';
import {
  type Certificate,
  makeCertificate,
  type PostgresServer,
  startPgBouncer,
  startPostgres,
  startRedis,
  startRedisCluster,
  startRedisSentinel,
  waitUntil,
} from '#local-stack';
import { Database } from '../apps/catalog-api/src/database/database.js';
import { DatabaseUnavailableError } from '../apps/catalog-api/src/database/errors.js';
import { isMisconfiguration } from '../apps/catalog-api/src/database/misconfiguration.js';
import { catalog, startPod } from './support/command.js';
import { outboxDelivered } from './support/fleet.js';
import { sale, stock } from './support/records.js';
import { ADMIN_TOKEN, type Servers, type Variables, variablesFor } from './support/servers.js';

const PASSWORD = 'p@ss/w:rd,#?%';

/** The rule that the manual gives, so that the two cannot drift apart. */
const MANUAL = readFileSync(new URL('../libs/cache/REFERENCE.md', import.meta.url), 'utf8');
const ACL_RULE = /ACL (SETUSER catalog [^`]+)/.exec(MANUAL)![1]!.trim().split(/\s+/);

let tls: Certificate;
let postgres: PostgresServer;
const running: { stop(): Promise<unknown> }[] = [];

beforeAll(async () => {
  tls = await makeCertificate();
  postgres = await startPostgres({ tls });
});
afterEach(async () => {
  for (const each of running.splice(0).reverse()) await each.stop();
});
afterAll(() => Promise.all([postgres?.stop(), tls?.remove()]));

async function started<Thing extends { stop(): Promise<unknown> }>(starting: Promise<Thing>) {
  const thing = await starting;
  running.push(thing);
  return thing;
}

async function deploy(redis: { url: string }, overrides: Variables = {}) {
  const env = await variablesFor({ postgres, redis } as Servers, {
    CACHE_NAMESPACE: 'catalog',
    ...overrides,
  });
  const pod = await started(startPod(env));
  const database = new Database({ url: env.DATABASE_URL!, poolMax: 1 });
  running.push({ stop: () => database.close() });
  const admin = supertest.agent(pod.url).auth(ADMIN_TOKEN, { type: 'bearer' });
  return { ...pod, http: supertest(pod.url), admin, database };
}

/** Writes, cached reads, the relay, both aggregates and the admin routes. */
async function expectService({ http, admin, database }: Awaited<ReturnType<typeof deploy>>) {
  await stock({ admin });
  const cachedPrice = () =>
    waitUntil(async () => {
      const { headers, body } = await http.get('/listings/mug').expect(200);
      return headers['cache-status']?.includes('; hit') && body.priceCents;
    }, 'a hit');
  expect(await cachedPrice()).toBe(2400);
  await admin.patch('/listings/mug').send({ priceCents: 1900 }).expect(200);
  expect(await cachedPrice()).toBe(1900);
  await database.query('UPDATE listings SET price_cents = 1500');
  await outboxDelivered(database);
  expect(await cachedPrice()).toBe(1500);

  const soldAt = new Date(Date.now() - 3_600_000).toISOString();
  await admin.post('/sales').send(sale({ soldAt })).expect(200);
  await admin.post('/admin/cache/trending/refresh').expect(200);
  const [home, category] = await Promise.all([
    http.get('/trending'),
    http.get('/trending/ceramics'),
  ]);
  expect(home.body.categories).toMatchObject([{ name: 'Ceramics' }]);
  expect(category.body.listings).toMatchObject([{ id: 'mug' }]);

  await admin.get('/admin/cache/listing').query({ key: 'mug' }).expect(200);
  expect((await admin.delete('/admin/cache/listing')).ok).toBe(true);
}

describe('Postgres', () => {
  test('through PgBouncer in transaction mode, from the migration on', async () => {
    const { url } = await started(startPgBouncer(await postgres.createDatabase()));
    const migrations = await Promise.all(
      [1, 2].map(() => catalog(['migrate'], { DATABASE_URL: url })),
    );
    expect(migrations).toMatchObject([{ exitCode: 0 }, { exitCode: 0 }]);
    await expectService(await deploy(await started(startRedis()), { DATABASE_URL: url }));
  });

  test('over TLS, and only with a certificate that is trusted', async () => {
    const unverifiable = `${await postgres.createDatabase()}?sslmode=verify-full`;
    expect(await catalog(['migrate'], { DATABASE_URL: unverifiable })).toMatchObject({
      exitCode: 1,
      all: expect.stringContaining('certificate'),
    });

    const DATABASE_URL = `${unverifiable}&sslrootcert=${tls.authorityFile}`;
    expect(await catalog(['migrate'], { DATABASE_URL })).toMatchObject({ exitCode: 0 });
    const pod = await deploy(await started(startRedis()), { DATABASE_URL });
    await expectService(pod);
    const sql = `SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
      WHERE datname = current_database() AND backend_type = 'client backend'`;
    expect(await pod.database.query(sql)).toEqual([{ ssl: true }]);
  });
});

describe('a pod', () => {
  const variables = (DATABASE_URL: string) =>
    variablesFor({ redis: { url: REDIS_URL } } as Servers, { DATABASE_URL });
  let REDIS_URL: string;
  beforeEach(async () => void (REDIS_URL = (await started(startRedis())).url));

  it('exits on a URL that can never work, and names the cause', async () => {
    const direct = await postgres.createDatabase();
    const { url: pooled } = await started(startPgBouncer(direct));
    for (const [url, cause] of [
      [pooled.replace(/:\w+@/, ':mistyped@'), 'authentication failed'],
      [`${pooled}?sslmode=verify-full`, 'does not support SSL'],
      [`${direct}?sslmode=verify-full`, 'certificate'],
    ] as const) {
      await expect(started(startPod(await variables(url)))).rejects.toThrow(
        new RegExp(`exited.*catalog: DATABASE_URL does not work: .*${cause}`, 's'),
      );
    }
  });

  it("takes PgBouncer's other errors, which have the same state, for an outage", () => {
    const isFatal = (message: string) =>
      isMisconfiguration(
        new DatabaseUnavailableError(
          Object.assign(new pg.DatabaseError(message, 0, 'error'), { code: '08P01' }),
        ),
      );
    const outages = [
      'no more connections allowed (max_client_conn)',
      'query_wait_timeout',
      'server login has been failing, try again later (server_login_retry)',
    ];
    expect([...outages, 'no such database: shop'].filter(isFatal)).toEqual([
      'no such database: shop',
    ]);
  });
});

async function startOneRedis(access: Parameters<typeof startRedis>[0]) {
  const server = await startRedis(access);
  return { url: `${server.url}/2`, nodes: [server], stop: () => server.stop() };
}

test.each([
  ['one Redis', startOneRedis],
  ['Redis Cluster', startRedisCluster],
  ['Sentinel', startRedisSentinel],
])('%s over TLS, as a user with the fewest rights', async (_, start) => {
  const { url, nodes } = await started(start({ tls, password: 'of the default user' }));
  const rule = ACL_RULE.map((part) => part.replace('PASSWORD', PASSWORD));
  for (const node of nodes) await node.call('ACL', ...rule);
  const redis = { url: url.replace(/default:[^@]+/, `catalog:${encodeURIComponent(PASSWORD)}`) };

  const pod = await deploy(redis, { NODE_EXTRA_CA_CERTS: tls.authorityFile });
  await expectService(pod);
  await pod.stop();
  // Scripts pass over some refusals, so only the server can tell that there were none.
  for (const node of nodes) expect(await node.call('ACL', 'LOG')).toEqual([]);

  // Without the authority the pod will not talk to Redis, says why, and reads from Postgres.
  for (const node of nodes.slice(0, url.includes('sentinel') ? 1 : 3)) await node.call('FLUSHALL');
  const distrustful = await deploy(redis);
  await distrustful.http.get('/trending').expect(200);
  const { output } = await distrustful.stop();
  expect(output).toMatch(/Working without Redis: .*certificate/);
  expect(output).not.toContain(encodeURIComponent(PASSWORD));
  for (const node of nodes) expect(await node.call('INFO', 'keyspace')).not.toContain('keys=');
});

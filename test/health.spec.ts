import { waitUntil } from '#local-stack';
import { Database } from '../apps/catalog-api/src/database/database.js';
import { startApp, type TestApp } from './support/app.js';
import { blocked, hold } from './support/locks.js';
import { migratedDatabase, useServers, type Variables } from './support/servers.js';

const servers = useServers();
let app: TestApp;
afterEach(() => app.stop());

const ALL_UP = { trending: 'up', redis: 'up', postgres: 'up' };
const probe = () => app.http.get('/health/ready');
const isLive = () => app.http.get('/health/live').expect(200);

/** Waits for these states. With `status`, every probe on the way must answer it. */
function reports(states: Record<string, string>, status?: number) {
  return waitUntil(async () => {
    const { body } = await (status ? probe().expect(status) : probe());
    const matches = ([name, state]: [string, string]) => body.details[name].status === state;
    return Object.entries(states).every(matches) && body;
  }, JSON.stringify(states));
}

async function startReady(overrides?: Variables) {
  app = await startApp(servers, overrides);
  await reports(ALL_UP);
}

/** Starts the app on a database where no ranking can end until the returned function is called. */
async function startBlocked(overrides?: Variables) {
  const url = await migratedDatabase(servers);
  const database = new Database({ url, poolMax: 1 });
  const release = await hold(database, 'LOCK reviews');
  app = await startApp(servers, { DATABASE_URL: url, ...overrides });
  return () => release().then(() => database.close());
}

it('is live at once, and ready when it holds the home-page block', async () => {
  const release = await startBlocked();
  await blocked(app.database, 3);
  await isLive();
  expect((await probe().expect(503)).body.error).toMatchObject({ trending: { status: 'down' } });
  await release();
  expect((await reports(ALL_UP)).status).toBe('ok');
  await probe().expect(200);
});

it('turns ready, as degraded, when it has tried for one load timeout', async () => {
  const release = await startBlocked({ TRENDING_LOAD_TIMEOUT: '1s' });
  expect((await reports({ trending: 'degraded' })).status).toBe('degraded');
  await probe().expect(200);
  await app.http.get('/trending').expect(503).expect('Retry-After', /^\d+$/);
  await release();
  await reports(ALL_UP, 200);
});

it('stays ready while its block is stale, and after that has run out', async () => {
  await startReady({ TRENDING_FRESH: '1s', TRENDING_STALE_UNTIL: '4s' });
  const release = await hold(app.database, 'LOCK reviews');
  await reports({ trending: 'degraded' }, 200);
  await waitUntil(
    async () => (await probe().expect(200)).text.includes('no ranking of 24h, 7d, 30d'),
    'the end of the block',
  );
  await release();
  await reports(ALL_UP, 200);
});

it.each(['redis', 'postgres'] as const)('stays ready and serves while %s is down', async (name) => {
  await startReady();
  await servers[name].kill();
  try {
    expect((await reports({ [name]: 'degraded' }, 200)).status).toBe('degraded');
    await isLive();
    await app.http.get('/trending').expect(200);
  } finally {
    await servers[name].restart();
  }
  await reports(ALL_UP, 200);
});

it('is live and serves, but is not ready, while it shuts down', async () => {
  await startReady({ SHUTDOWN_DELAY: '3s' });
  const closed = app.stop('SIGTERM');
  await waitUntil(async () => (await probe()).status === 503, 'the pod to leave');
  expect((await probe()).body.status).toBe('shutting_down');
  await isLive();
  await app.http.get('/trending').expect(200);
  await closed;
});

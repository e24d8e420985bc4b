import { StampedeCache } from '#cache';
import { waitUntil } from '#local-stack';
import { trendingCache } from '../apps/catalog-api/src/trending/trending.caches.js';
import { useApp } from './support/app.js';
import { stock } from './support/records.js';
import { connectRedis } from './support/redis.js';
import { useServers } from './support/servers.js';

const servers = useServers();
const app = useApp(servers);
let redis: ReturnType<typeof connectRedis>;
beforeAll(async () => {
  redis = connectRedis(servers);
  await stock(app);
  await app.admin.post('/admin/cache/trending/refresh').expect(200);
});

const whole = (key: string) => `${app.settings.cacheNamespace}:${key}`;
const tierOf = async (path: string) => (await app.http.get(path)).headers['cache-status'];
async function inspect(name: string, key: string) {
  const { body } = await app.admin.get(`/admin/cache/${name}`).query({ key }).expect(200);
  return body.entries[0];
}

test.each([
  ['get', '/admin/cache'],
  ['get', '/admin/cache/trending'],
  ['post', '/admin/cache/trending/expire'],
  ['delete', '/admin/cache/trending'],
] as const)('%s %s needs the token', (method, path) => app.http[method](path).expect(401));

test('lists every definition with its policy and its hot keys', async () => {
  const list = async () => (await app.admin.get('/admin/cache').expect(200)).body.definitions;
  const named = async (name: string) => (await list()).find((each: any) => each.name === name);
  expect(await list()).toHaveLength(6);
  expect(await named('trending')).toMatchObject({
    policy: { freshMs: 600_000, staleUntilMs: 3_600_000, near: true, maxFleetLoads: null },
    warmKeys: expect.arrayContaining([whole('trending:v3'), whole('trending:v3:24h')]),
  });

  await waitUntil(async () => {
    await Promise.all(Array.from({ length: 20 }, () => app.http.get('/listings/mug')));
    return (await named('listing')).hotKeys[0]?.key === whole('listing:v3:mug');
  }, 'the listing to show as hot');
});

test('inspects an entry by its whole key or its last part, and loads nothing', async () => {
  await app.http.get('/trending');
  const { value } = app.nest.get(StampedeCache).peek(trendingCache, { window: '7d' })!;
  for (const key of [whole('trending:v3'), '7d']) {
    expect(await inspect('trending', key)).toEqual({
      key: whole('trending:v3'),
      state: 'fresh',
      locked: false,
      ageMs: expect.any(Number),
      freshForMs: expect.any(Number),
      livesForMs: expect.any(Number),
      bytes: JSON.stringify(value).length,
      buildMs: expect.any(Number),
    });
  }
  const absent = { key: whole('seller:v2:ghost'), state: 'absent', locked: false };
  expect(await inspect('seller', 'ghost')).toEqual(absent);
  await redis.set(`{${absent.key}}:lock`, 'holder ', 'PX', 60_000);
  expect(await inspect('seller', 'ghost')).toEqual({ ...absent, locked: true });

  await app.http.get('/listings/ghost').expect(404);
  expect((await inspect('listing', 'ghost')).state).toBe('not-found');
});

test('expires one entry, which is served stale once more, and leaves the others', async () => {
  await Promise.all(['7d', '24h'].map((window) => tierOf(`/trending/ceramics?window=${window}`)));
  await app.admin.post('/admin/cache/category-trending/expire?key=ceramics:7d').expect(204);
  expect((await inspect('category-trending', 'ceramics:7d')).state).toBe('stale');
  expect((await inspect('category-trending', 'ceramics:24h')).state).toBe('fresh');
  expect(await tierOf('/trending/ceramics')).toContain('detail=stale');
});

test.each(['', '?key=kiln'])('invalidates with "%s"', async (query) => {
  await tierOf('/sellers/kiln');
  await app.admin.delete(`/admin/cache/seller${query}`).expect(204);
  expect(await tierOf('/sellers/kiln')).toContain('fwd=miss');
});

test('refreshes one warmed entry', async () => {
  const builtAt = async (window: string) =>
    (await app.http.get(`/trending?window=${window}`)).body.generatedAt;
  const before = [await builtAt('24h'), await builtAt('30d')];
  await app.admin.post('/admin/cache/trending/refresh?key=24h').expect(200, { refreshed: 1 });
  expect(await builtAt('24h')).not.toBe(before[0]);
  expect(await builtAt('30d')).toBe(before[1]);
});

test('deleting an unknown category leaves the rankings as they are', async () => {
  await app.admin.post('/admin/cache/trending/refresh').expect(200);
  const { body } = await app.http.get('/trending');
  await app.admin.delete('/categories/ghost').expect(204);
  expect(await inspect('trending', '7d')).toMatchObject({ state: 'fresh', locked: false });
  await app.http.get('/trending').expect(200, body);
});

test('a mistyped or foreign key is refused, and changes nothing', async () => {
  await tierOf('/listings/mug');
  for (const query of ['key=', 'id=mug', 'key=a,b', 'key=*', `key=${whole('seller:v2:mug')}`]) {
    await app.admin.delete(`/admin/cache/listing?${query}`).expect(400);
  }
  for (const key of ['7days', 'ceramics:7d', whole('trending:v3:7d')]) {
    await app.admin.delete('/admin/cache/trending').query({ key }).expect(400);
  }
  await app.admin.delete('/admin/cache/category-trending?key=ceramics').expect(400);
  expect((await inspect('listing', 'mug')).state).toBe('fresh');
});

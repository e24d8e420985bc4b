import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { startRedis, waitUntil } from '#local-stack';
import { POST, startPod, type Pod } from './pod.js';

/** `url` is `forRoot`, `client` is `forRootAsync` with the app's metrics, `memory` has no Redis. */
export const SETUPS = ['url', 'client', 'memory', 'traced'] as const;
type Setup = (typeof SETUPS)[number];

export async function runFirstExample(app: string): Promise<void> {
  const redis = await startRedis();
  const env = { REDIS_URL: redis.url };
  const [one, other] = await Promise.all([startPod(app, env), startPod(app, env)]);
  await loadsOnce(one, other);
  await Promise.all([one.program.stop(), other.program.stop()]);
  await redis.stop();
}

export async function runExamples(
  app: string,
  adapter: 'express' | 'fastify',
  setup: Setup,
): Promise<void> {
  const redis = setup === 'memory' ? undefined : await startRedis();
  const env = { ADAPTER: adapter, SETUP: setup, REDIS_URL: redis?.url };
  const [one, other = one] = await Promise.all([startPod(app, env), redis && startPod(app, env)]);
  const { headers } = await one.call('/metrics');
  assert.equal(headers.get('x-powered-by'), adapter === 'express' ? 'Express' : null);

  await loadsOnce(one, other);
  await revalidates(one, other);
  await keepsUsersApart(one, other);
  await invalidatesListAndItem(one);
  await invalidatesByTag(one, other);
  await cachesMethod(one, other);
  await waitsBriefly(one);
  await readsBatches(one, other);
  await endsToken(one, other);
  await setsAndGets(one, other);
  if (setup === 'traced') assert.match(await one.read('/spans'), /cache\.load price/);
  if (redis && setup === 'client') {
    assert.match(await one.read('/metrics'), /^shop_cache_requests_total\{cache="report".* [1-9]/m);
    await waitUntil(
      async () => (await redis.call('EXISTS', 'shop:rates:v1:EUR')) === 1,
      'the warmer',
    );
  }

  await redis?.stop();
  await retitle(one, 'Written without Redis');
  assert.match(await one.read('/articles/1'), /Written without Redis/);
  await Promise.all([one.program.stop(), other.program.stop()]);
}

async function loadsOnce(one: Pod, other: Pod): Promise<void> {
  const crowd = Array.from({ length: 40 }, (_, index) => (index % 2 ? one : other));
  const bodies = await Promise.all(crowd.map((pod) => pod.read('/reports/eu')));
  assert.equal(new Set(bodies).size, 1);
  assert.match(bodies[0]!, /"region":"eu"/);
  assert.match((await one.call('/reports/eu')).headers.get('cache-status') ?? '', /hit/);
}

async function revalidates(one: Pod, other: Pod): Promise<void> {
  const etag = (await one.call('/reports/eu')).headers.get('etag');
  assert.ok(etag, 'The route sent no ETag');
  // Without a Cache-Control of ours, fetch adds `no-cache` to a conditional request.
  const ask = (tag: string): Promise<Response> =>
    other.call('/reports/eu', { headers: { 'if-none-match': tag, 'cache-control': 'max-age=0' } });
  const unchanged = await ask(etag);
  assert.equal(unchanged.status, 304);
  assert.match(unchanged.headers.get('cache-status') ?? '', /hit/);
  assert.equal((await ask('"another"')).status, 200);
}

async function keepsUsersApart(one: Pod, other: Pod): Promise<void> {
  const as = (user: string): RequestInit => ({ headers: { 'x-user': user } });
  const first = await one.read('/orders', as('u1'));
  assert.match(first, /"user":"u1"/);
  assert.match(await one.read('/orders', as('u2')), /"user":"u2"/);
  const again = await other.call('/orders?status=open', as('u1'));
  assert.equal(await again.text(), first);
  assert.match(again.headers.get('cache-control') ?? '', /private/);
  await assert.rejects(one.call('/orders'), /answered 403/);
  await assert.rejects(one.call('/orders?status=lost', as('u1')), /answered 400/);
}

function retitle(pod: Pod, title: string): Promise<Response> {
  const headers = { 'content-type': 'application/json' };
  return pod.call('/articles/1', { method: 'PUT', headers, body: JSON.stringify({ title }) });
}

async function invalidatesListAndItem(pod: Pod): Promise<void> {
  const readAll = (): Promise<string[]> =>
    Promise.all(['?page=1', '?page=2', '/1'].map((rest) => pod.read(`/articles${rest}`)));
  const before = await readAll();
  assert.match(before[1]!, /"page":2/);
  assert.deepEqual(await readAll(), before);
  await retitle(pod, 'Final');
  for (const body of await readAll()) assert.match(body, /"Final"/);
}

async function invalidatesByTag(writer: Pod, reader: Pod): Promise<void> {
  const readBoth = (pod: Pod): Promise<string[]> =>
    Promise.all([pod.read('/shops/a/mug'), pod.read('/shops/b/mug')]);
  const before = await readBoth(reader);
  assert.deepEqual(await readBoth(writer), before);
  await writer.call('/shops/a/discount', POST);
  const after = await readBoth(writer);
  assert.notEqual(after[0], before[0]);
  assert.equal(after[1], before[1]);
  await waitUntil(async () => isDeepStrictEqual(await readBoth(reader), after), 'the tag', 2000);
}

async function cachesMethod(one: Pod, other: Pod): Promise<void> {
  const first = await one.read('/users/1');
  assert.match(first, /"label":"Ada of Core"/);
  assert.equal(await other.read('/users/1'), first);
  await one.call('/users/1/rename/Grace', POST);
  assert.match(await one.read('/users/1'), /"label":"Grace of Core"/);
}

/** On a key that is not warmed, so that only these reads load it. */
async function waitsBriefly(pod: Pod): Promise<void> {
  const first = await pod.read('/rates/USD');
  await pod.call('/rates/USD/expire', POST);
  const fresh = await pod.read('/rates/USD');
  assert.notEqual(fresh, first);
  await pod.call('/slow-down', POST);
  await pod.call('/rates/USD/expire', POST);
  assert.equal(await pod.read('/rates/USD'), fresh);
}

async function readsBatches(one: Pod, other: Pod): Promise<void> {
  const read = async (pod: Pod, ids: string): Promise<({ load: number } | null)[]> =>
    JSON.parse(await pod.read(`/prices/${ids}`)) as never;
  const [a, gone, b] = await read(one, 'a,gone,b');
  assert.deepEqual([gone, a!.load], [null, b!.load]);
  const [c, again] = await read(other, 'c,a');
  assert.deepEqual(again, a);
  assert.notEqual(c!.load, a!.load);
}

/** The app's tokens last 2 s, of which the example leaves 1 s to the caller. */
async function endsToken(one: Pod, other: Pod): Promise<void> {
  const first = await one.read('/token');
  await waitUntil(async () => (await other.read('/token')) !== first, 'a new token', 5000);
}

async function setsAndGets(one: Pod, other: Pod): Promise<void> {
  assert.equal(await other.read('/drafts/1'), '');
  await one.call('/drafts/1/hello', POST);
  assert.equal(await other.read('/drafts/1'), 'hello');
}

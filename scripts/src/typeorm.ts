import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { execa } from 'execa';
import { startPostgres, startRedis, waitUntil } from '#local-stack';
import { POST, startPod, type Pod } from './pod.js';
import { npm, passed, versions } from './project.js';
import { copySources, writeExamples } from './sources.js';

const PACKAGES = [
  'typeorm@1',
  'pg@8',
  '@types/pg@8',
  '@nestjs/typeorm@11',
  'graphql@16',
  '@nestjs/graphql@13',
  '@nestjs/apollo@13',
  '@apollo/server@5',
  '@as-integrations/express5@1',
];
const SHOWN = {
  label: 'Ada of Core',
  joinedAt: '2020-01-02T03:04:05.678Z',
  credits: '9007199254740993',
  team: { name: 'Core' },
};

/** Adds TypeORM and GraphQL to a Nest 11 app that has the manual's examples. */
export async function checkTypeOrm(app: string): Promise<void> {
  await npm(app, 'install', ...PACKAGES);
  await writeExamples(app, /reprice/);
  await copySources(app, 'typeorm');
  await npm(app, 'run', 'build');

  const [postgres, redis] = await Promise.all([startPostgres(), startRedis()]);
  const env = { DATABASE_URL: await postgres.createDatabase(), REDIS_URL: redis.url };
  // One after the other, as each creates the tables that it misses.
  const one = await startPod(app, env);
  const other = await startPod(app, env);
  for (const id of ['1', '2']) await one.call(`/users/${id}`, POST);

  await readsEntities(one, { loads: 2, status: /fwd=/ });
  await readsEntities(other, { loads: 0, status: /hit/ });
  await invalidatesByMutation(one, other);

  await Promise.all([one.program.stop(), other.program.stop()]);
  await execa(process.execPath, ['dist/transactions.js'], { cwd: app, env, timeout: 30_000 });
  await Promise.all([postgres.stop(), redis.stop()]);
  const installed = await versions(app, ['typeorm', '@nestjs/graphql', '@apollo/server']);
  passed(
    `  entities from Postgres, a mutation, and transactions with TypeORM and pg: ${installed}`,
  );
}

/** Each read is this process's first of its entry, so none comes from its memory. */
async function readsEntities(pod: Pod, expected: { loads: number; status: RegExp }): Promise<void> {
  assert.deepEqual(await (await pod.call('/users/1/inspect')).json(), {
    equalsRow: true,
    classes: ['User', 'Team', 'Date', 'BigInt'],
    label: SHOWN.label,
  });
  assert.deepEqual(
    await graphql(pod, '{ user(id: "2") { label joinedAt credits team { name } passwordHash } }'),
    { data: { user: { ...SHOWN, passwordHash: null } } },
  );
  assert.equal(Number(await pod.read('/loads')), expected.loads);

  const route = await pod.call('/users/1');
  assert.deepEqual(await route.json(), { ...SHOWN, id: '1', name: 'Ada' });
  assert.match(route.headers.get('cache-status') ?? '', expected.status);
}

async function invalidatesByMutation(writer: Pod, reader: Pod): Promise<void> {
  const query = '{ user(id: "2") { label } }';
  const renamed = { data: { user: { label: 'Grace of Core' } } };
  assert.deepEqual(await graphql(writer, 'mutation { rename(id: "2", name: "Grace") }'), {
    data: { rename: true },
  });
  assert.deepEqual(await graphql(writer, query), renamed);
  await waitUntil(
    async () => isDeepStrictEqual(await graphql(reader, query), renamed),
    'the new name',
    2000,
  );
}

async function graphql(pod: Pod, query: string): Promise<unknown> {
  const headers = { 'content-type': 'application/json' };
  return (await pod.call('/graphql', { ...POST, headers, body: JSON.stringify({ query }) })).json();
}

import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from '#local-stack';
import { ADVANCE, PRUNE, READ } from '../apps/catalog-api/src/outbox/outbox.sql.js';
import {
  answers,
  cacheOn,
  oneSecondOfReads,
  outboxDelivered,
  outboxPruned,
  useFleet,
} from './support/fleet.js';
import { hold } from './support/locks.js';
import { total } from './support/metrics.js';
import { stock } from './support/records.js';
import { useServers } from './support/servers.js';

/** The backlog at which the outbox folds, and the rows written between two looks at it. */
const BOUND = 20_000 + 1000;

const fleet = useFleet(useServers());
const sql = (text) => fleet.database.query(text);
const backlog = async () => (await sql('SELECT FROM cache_outbox')).length;
const rename = (name, count) =>
  `UPDATE sellers SET name = '${name}' WHERE id BETWEEN 's10001' AND 's${10_000 + count}'`;
// The auditor would mend a listing whose change was lost, so those tests change a category.
const categoryNames = async () =>
  (await answers(fleet.pods, '/categories')).map(({ categories }) => categories[0].name);
const loseRedis = () => fleet.pods.forEach(({ toRedis }) => toRedis.refuse());

beforeAll(async () => {
  await stock(fleet.writer);
  await sql(
    "INSERT INTO sellers SELECT 's' || n, 'Seller' FROM generate_series(10001, 22000) AS n",
  );
});
beforeEach(() => outboxPruned(fleet.database));

it('records one row for a statement that changes over 10,000, and none for a rollback', async () => {
  for (const { toPostgres } of fleet.pods) toPostgres.refuse();
  await fleet.database
    .transaction((tx) => tx.query(rename('Undone', 5)).then(() => Promise.reject(new Error())))
    .catch(() => undefined);
  await sql(rename('Everyone', 12_000));
  expect(await sql('SELECT subject, key FROM cache_outbox')).toEqual([
    { subject: 'sellers', key: null },
  ]);
});

it('stays bounded through a long outage of Redis, and loses no change', async () => {
  await cacheOn(fleet.pods, '/listings/mug');
  loseRedis();
  // With no relay to help, the writers' own triggers must keep the bound.
  for (const { toPostgres } of fleet.pods) toPostgres.refuse();
  await sql('UPDATE listings SET price_cents = 1');
  for (let round = 0; round < 8; round++) {
    await sql(rename(`Round ${round}`, 7000));
    expect(await backlog()).toBeLessThanOrEqual(BOUND);
  }
  await sql(rename('Last', 7000));

  for (const pod of fleet.pods) [pod.toPostgres, pod.toRedis].forEach((proxy) => proxy.restore());
  await outboxDelivered(fleet.database);
  await cacheOn(fleet.pods, '/listings/mug');
  expect(await answers(fleet.pods, '/listings/mug')).toMatchObject([
    { priceCents: 1 },
    { priceCents: 1 },
  ]);
});

it('stays bounded when every writer is serializable', async () => {
  loseRedis();
  for (let round = 0; round < 3; round++) {
    await fleet.database.transaction(async (tx) => {
      await tx.query('SET TRANSACTION ISOLATION LEVEL SERIALIZABLE');
      await tx.query(rename(`Round ${round}`, 7500));
    });
  }
  await outboxPruned(fleet.database);
  expect(await backlog()).toBe(0);
});

it('catches up with a backlog that is too long to read, and loses no change', async () => {
  await cacheOn(fleet.pods, '/categories');
  await fleet.database.transaction(async (tx) => {
    await tx.query('SET TRANSACTION ISOLATION LEVEL REPEATABLE READ');
    await tx.query(
      "INSERT INTO cache_outbox (subject, key) SELECT 'sellers', n FROM generate_series(1, 70000) n",
    );
    await tx.query("UPDATE categories SET name = 'Last'");
  });
  await outboxPruned(fleet.database);
  expect(await categoryNames()).toEqual(['Last', 'Last']);
});

it('folds no row that every cache has had', async () => {
  await sql("UPDATE categories SET name = 'Delivered'");
  await outboxDelivered(fleet.database);
  const subjects = await fleet.database.transaction(async (tx) => {
    await tx.query(
      "INSERT INTO cache_outbox (subject, key) SELECT 'sellers', n FROM generate_series(1, 20000) n",
    );
    await tx.query(rename('Fold', 7500));
    return tx.query('SELECT subject, key FROM cache_outbox');
  });
  expect(subjects).toEqual([{ subject: 'sellers', key: null }]);
});

it('delivers a row once, though an open transaction keeps it from being removed', async () => {
  const misses = () => total(fleet.pods, /^catalog_cache_requests_total.*"listing".*"miss"/);
  await sql("INSERT INTO cache_outbox (subject, key) VALUES ('listings', 'mug')");
  const commit = await hold(fleet.database, 'DELETE FROM cache_outbox');
  await outboxDelivered(fleet.database);
  await oneSecondOfReads(fleet.pods, '/listings/mug');
  const before = await misses();
  await oneSecondOfReads(fleet.pods, '/listings/mug');
  expect([await misses(), await backlog()]).toEqual([before, 1]);
  await commit();
});

it('keeps a row until every live cache has had it, and no longer than that one lives', async () => {
  await sql(`INSERT INTO cache_cursors (cache, life, delivered, seen_at)
    SELECT 'slow', life, pg_current_snapshot(), now() + interval '1 hour' FROM cache_cursors LIMIT 1`);
  await sql(rename('Early', 1));
  await sql("UPDATE cache_cursors SET delivered = pg_current_snapshot() WHERE cache = 'slow'");
  await sql(rename('Late', 2));
  await waitUntil(async () => (await backlog()) < 3, 'the early row to go');
  await sleep(2500); // Two more prunings by each pod.
  expect(await backlog()).toBe(2);
  await sql("UPDATE cache_cursors SET seen_at = now() - interval '1 hour' WHERE cache = 'slow'");
  await outboxPruned(fleet.database);
});

it("neither delivers nor keeps the rows of another server's dump", async () => {
  await cacheOn(fleet.pods, '/listings/mug');
  await sql("INSERT INTO cache_outbox (subject, xid) VALUES ('listings', '4000000000')");
  await outboxPruned(fleet.database);
  await fleet.reader.http.get('/listings/mug').expect('cache-status', /; hit/);
});

it('reads as few blocks after 40,000 changes behind an open transaction', async () => {
  const cache = (await fleet.database.query<any>('SELECT cache FROM cache_cursors'))[0].cache;
  const blocks = async () => {
    await outboxDelivered(fleet.database);
    const explain = `EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ${READ}`;
    const [row] = await fleet.database.query<any>(explain, [cache, null]);
    const { Plan } = row['QUERY PLAN'][0];
    return Plan['Shared Hit Blocks'] + Plan['Shared Read Blocks'];
  };
  const commit = await hold(fleet.database, "UPDATE categories SET name = 'Late'");
  const before = await blocks();
  for (let round = 0; round < 10; round++) {
    await sql(rename(`Open ${round}`, 4000));
    await outboxDelivered(fleet.database);
  }
  const unanalysed = await blocks();
  await sql('ANALYZE cache_outbox');
  const analysed = await blocks();
  await cacheOn(fleet.pods, '/categories');
  await commit();
  expect(Math.max(unanalysed, analysed)).toBeLessThan(before + 20);

  await oneSecondOfReads(fleet.pods, '/categories');
  expect(await categoryNames()).toEqual(['Late', 'Late']);
});

it('logs a bounded number of rows for a transaction of any length, and loses no change', async () => {
  await cacheOn(fleet.pods, '/sellers/s22000');
  const logged = await fleet.database.transaction(async (tx) => {
    const written = async () =>
      Number((await tx.query<any>('SELECT last_value FROM cache_outbox_id_seq'))[0].last_value);
    const before = await written();
    for (let round = 0; round < 8; round++) await tx.query(rename(`Long ${round}`, 4000));
    await tx.query("UPDATE sellers SET name = 'Last' WHERE id = 's22000'");
    return (await written()) - before;
  });
  expect(logged).toBeLessThanOrEqual(10_001);
  await oneSecondOfReads(fleet.pods, '/sellers/s22000');
  expect(await answers(fleet.pods, '/sellers/s22000')).toMatchObject([
    { name: 'Last' },
    { name: 'Last' },
  ]);
});

it('reads few blocks again once a long snapshot has ended, and autovacuum has come by', async () => {
  const [{ cache, token }] = await fleet.database.query<any>('TABLE cache_cursors');
  const blocksOf = async (statement: string, ...params: unknown[]) => {
    const explain = `EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ${statement}`;
    const { Plan } = (await fleet.database.query<any>(explain, params))[0]['QUERY PLAN'][0];
    return Plan['Shared Hit Blocks'] + Plan['Shared Read Blocks'];
  };
  // What the snapshot leaves of a cursor that has moved 20,000 times.
  await sql(`INSERT INTO cache_cursors (cache, life)
    SELECT 'gone ' || n, repeat('x', 100) FROM generate_series(1, 20000) AS n`);
  await sql("DELETE FROM cache_cursors WHERE cache LIKE 'gone %'");
  let blocks = [Infinity];
  // A vacuum leaves what a pod's pass can still see. It cannot shorten a table that is in use.
  for (let tries = 0; tries < 20 && Math.max(...blocks) >= 100; tries++) {
    await outboxDelivered(fleet.database);
    await fleet.database.runOutsideTransaction(
      'VACUUM (TRUNCATE false) cache_cursors, cache_outbox',
    );
    const [{ now }] = await fleet.database.query<any>('SELECT pg_current_snapshot()::text AS now');
    blocks = [
      await blocksOf(READ, cache, null),
      await blocksOf(ADVANCE, token, 'moved', now),
      await blocksOf(PRUNE, now, now),
    ];
  }
  expect(Math.max(...blocks)).toBeLessThan(100);
});

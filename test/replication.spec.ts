import { execa } from 'execa';
import { postgresProgram, waitUntil } from '#local-stack';
import { Database } from '../apps/catalog-api/src/database/database.js';
import { migrate } from '../apps/catalog-api/src/database/migrations.js';
import { answers, cacheOn, oneSecondOfReads, useFleet } from './support/fleet.js';
import { migratedDatabase, useServers } from './support/servers.js';

const servers = useServers({
  settings: {
    wal_level: 'logical',
    wal_retrieve_retry_interval: '100ms',
    max_logical_replication_workers: 6,
    max_worker_processes: 10,
  },
});
const fleet = useFleet(servers);

it('rows that arrive by logical replication are seen within 1 s', async () => {
  const url = await migratedDatabase(servers);
  const source = new Database({ url, poolMax: 1 });
  servers.dependants.add(() => source.close());
  await source.query('CREATE PUBLICATION catalog FOR TABLE categories, sellers, listings');
  // On one server, the slot must be made apart.
  await source.query("SELECT pg_create_logical_replication_slot('catalog', 'pgoutput')");
  await fleet.database.query(`CREATE SUBSCRIPTION catalog CONNECTION '${url}' PUBLICATION catalog
    WITH (create_slot = false, copy_data = false)`);

  async function replicate(statement: string, arrived: string) {
    await source.query(statement);
    await waitUntil(
      async () => (await fleet.database.query(`SELECT WHERE ${arrived}`)).length,
      'it',
    );
    await oneSecondOfReads(fleet.pods, '/listings/mug');
    return answers(fleet.pods, '/listings/mug');
  }
  await source.query("INSERT INTO categories VALUES ('ceramics', 'Ceramics')");
  await source.query("INSERT INTO sellers VALUES ('kiln', 'Kiln')");
  await cacheOn(fleet.pods, '/listings/mug');
  const insert = "INSERT INTO listings VALUES ('mug', 'kiln', 'ceramics', 'Mug', 1, 1)";
  const priced = (cents: number) => `EXISTS (SELECT FROM listings WHERE price_cents = ${cents})`;
  expect(await replicate(insert, priced(1))).toMatchObject([{ priceCents: 1 }, { priceCents: 1 }]);
  await cacheOn(fleet.pods, '/listings/mug');
  const updated = await replicate('UPDATE listings SET price_cents = 2', priced(2));
  expect(updated).toMatchObject([{ priceCents: 2 }, { priceCents: 2 }]);
  await cacheOn(fleet.pods, '/listings/mug');
  expect(await replicate('DELETE FROM listings', `NOT ${priced(2)}`)).toEqual([404, 404]);
});

it('records a bulk load under session_replication_role once', async () => {
  const recorded = await fleet.database.transaction(async (tx) => {
    await tx.query('SET LOCAL session_replication_role = replica');
    await tx.query("INSERT INTO sellers VALUES ('bulk', 'Bulk')");
    return tx.query("SELECT FROM cache_outbox WHERE key = 'bulk'");
  });
  expect(recorded).toHaveLength(1);
});

it('replicates the whole database, and the copy takes writes and migrations', async () => {
  const [from, to] = [await migratedDatabase(servers), await servers.postgres.createDatabase()];
  const [source, copy] = [from, to].map((url) => new Database({ url, poolMax: 1 })) as [
    Database,
    Database,
  ];
  servers.dependants.add(() => Promise.all([source.close(), copy.close()]));
  const schema = await execa`${postgresProgram('pg_dump')} --schema-only -d ${from}`;
  await execa({ input: schema.stdout })`${postgresProgram('psql')} -X -v ON_ERROR_STOP=1 -d ${to}`;
  await source.query("INSERT INTO sellers VALUES ('kiln', 'Kiln')");
  await source.query('CREATE PUBLICATION everything FOR ALL TABLES');
  await source.query("SELECT pg_create_logical_replication_slot('everything', 'pgoutput')");
  await copy.query(`CREATE SUBSCRIPTION everything CONNECTION '${from}' PUBLICATION everything
    WITH (create_slot = false)`);
  const has = async (condition: string) => (await copy.query(`SELECT WHERE ${condition}`)).length;
  await waitUntil(
    () => has("(SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel)"),
    'the copy',
  );

  for (const name of ['One', 'Two', 'Three'])
    await source.query('UPDATE sellers SET name = $1', [name]);
  await waitUntil(() => has("(SELECT name FROM sellers) = 'Three'"), 'the updates');
  await copy.query('ALTER SUBSCRIPTION everything DISABLE');
  await copy.query("UPDATE sellers SET name = 'Four'");
  expect(await migrate(to)).toEqual([]);
  await copy.query("INSERT INTO pgmigrations (name, run_on) VALUES ('next', now())");
});

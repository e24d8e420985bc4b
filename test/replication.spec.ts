import { waitUntil } from '#local-stack';
import { Database } from '../apps/catalog-api/src/database/database.js';
import { answers, cacheOn, oneSecondOfReads, useFleet } from './support/fleet.js';
import { migratedDatabase, useServers } from './support/servers.js';

const servers = useServers({ settings: { wal_level: 'logical' } });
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

import { runner } from 'node-pg-migrate';
import { Database } from '../apps/catalog-api/src/database/database.js';
import { catalog } from './support/command.js';
import { answers, cacheOn, oneSecondOfReads, startProxiedPod } from './support/fleet.js';
import { useServers, variablesFor } from './support/servers.js';

const TABLES = ['categories', 'sellers', 'listings', 'sales', 'reviews', 'demo_marker'];
const ROWS = [
  "INSERT INTO categories VALUES ('ceramics', 'Céramique', false)",
  "INSERT INTO sellers VALUES ('kiln', 'Kiln', 'Since 1990')",
  "INSERT INTO listings VALUES ('mug', 'kiln', 'ceramics', 'Mug', 9007199254740991, 3, 'archived')",
  "INSERT INTO sales VALUES ('s1', 'mug', 2, '2026-01-31 09:30Z')",
  "INSERT INTO reviews VALUES ('r1', 'mug', 5, '2026-02-01 10:00Z')",
  'INSERT INTO demo_marker (scale, runs) VALUES (0.5, 2)',
];

const servers = useServers();

it("names the statement to run if the log is in another role's publication", async () => {
  const url = await servers.postgres.createDatabase();
  const database = new Database({ url, poolMax: 1 });
  servers.dependants.add(() => database.close());
  await database.query("CREATE ROLE app LOGIN PASSWORD 'app'");
  await database.query('GRANT ALL ON SCHEMA public TO app');
  const DATABASE_URL = url.replace(/postgres:\w+@/, 'app:app@');
  const released = { dir: 'migrations', migrationsTable: 'pgmigrations', count: 8 };
  await runner({ databaseUrl: DATABASE_URL, direction: 'up', log: () => {}, ...released });
  await database.query('CREATE PUBLICATION feed FOR TABLE listings, cache_outbox');
  const { stderr } = await catalog(['migrate'], { DATABASE_URL });
  await database.query(/ALTER PUBLICATION feed .+/.exec(stderr)![0]);
  expect(await catalog(['migrate'], { DATABASE_URL })).toMatchObject({ exitCode: 0 });
});

it.each([
  ['0.1.0', 3],
  ['0.2.0', 8],
])(
  'migrates the schema of %s whole, for pods that are no superuser and own nothing',
  async (_, count) => {
    const url = await servers.postgres.createDatabase();
    const released = { dir: 'migrations', migrationsTable: 'pgmigrations', count };
    await runner({ databaseUrl: url, direction: 'up', log: () => {}, ...released });
    const database = new Database({ url, poolMax: 1 });
    servers.dependants.add(() => database.close());
    for (const statement of ROWS) await database.query(statement);
    const role = `pod_${count}`;
    await database.query(`CREATE ROLE ${role} LOGIN PASSWORD 'pod'`);
    await database.query(
      `GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO ${role}`,
    );

    const contents = () =>
      Promise.all([
        ...TABLES.map((table) => database.query(`SELECT * FROM ${table}`)),
        database.query('SELECT subject, key FROM cache_outbox ORDER BY 1'),
      ]);
    const before = await contents();
    expect(before.map(({ length }) => length)).toEqual([1, 1, 1, 1, 1, 1, 3]);
    expect(await catalog(['migrate'], { DATABASE_URL: url })).toMatchObject({ exitCode: 0 });
    const gains = {
      categories: { attributes: {} },
      listings: { attributes: {}, trending: true, product_id: null, updated_at: null },
      sales: { buyer_id: null },
    };
    expect(await contents()).toEqual(
      before.map((rows, at) => rows.map((row) => ({ ...gains[TABLES[at]!], ...(row as object) }))),
    );

    // A pod of 0.1.0 deletes what it reads, so it must be unable to.
    await expect(database.query('SELECT id FROM cache_outbox')).rejects.toThrow('does not exist');

    const DATABASE_URL = url.replace(/postgres:\w+@/, `${role}:pod@`);
    const pod = await startProxiedPod(servers, await variablesFor(servers, { DATABASE_URL }));
    await pod.http.get('/home').expect(200);
    await cacheOn([pod], '/sellers/kiln');
    await database.query('ALTER TABLE sellers DISABLE TRIGGER USER');
    await database.query("UPDATE sellers SET name = 'Unseen'");
    await database.query("INSERT INTO cache_outbox (subject) VALUES ('sellers')");
    await oneSecondOfReads([pod], '/sellers/kiln');
    await cacheOn([pod], '/sellers/kiln');
    expect(await answers([pod], '/sellers/kiln')).toMatchObject([{ name: 'Unseen' }]);

    const attributes = { image: 'mug.jpg' };
    await pod.admin
      .patch('/listings')
      .send([{ id: 'mug', attributes }])
      .expect(200);
    expect(await answers([pod], '/listings/mug')).toMatchObject([
      { priceCents: 2 ** 53 - 1, attributes },
    ]);
    for (const path of ['/listings/mug', '/sellers/kiln', '/categories/ceramics']) {
      await pod.admin.delete(path).expect(204);
    }
  },
);

import { readFileSync } from 'node:fs';
import pg from 'pg';
import { migrate } from '../apps/catalog-api/src/database/migrations.js';
import { startApp } from './support/app.js';
import { cacheOn, oneSecondOfReads } from './support/fleet.js';
import { stock } from './support/records.js';
import { useServers } from './support/servers.js';

const VISITORS = ['anon', 'authenticated', 'anonymous', 'web_anon', 'Shopper'];
const QUOTED = VISITORS.map((role) => `"${role}"`).join();
/** The grants that the manual gives, so that the two cannot drift apart. */
const [, POD_GRANTS] = /```sql\n(GRANT [^`]+)/.exec(readFileSync('docs/operations.md', 'utf8'))!;

const servers = useServers();
const as = (role: string, url: string) => url.replace(/postgres:\w+@/, `${role}:password@`);

async function run(url: string, sql: string) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(sql).finally(() => client.end())).rows;
}

beforeAll(() =>
  run(
    servers.postgres.url,
    `${VISITORS.map((role) => `CREATE ROLE "${role}";`).join('')}
     ${['owner', 'catalog_pod', 'feed', 'reports', 'authenticator'].map((role) => `CREATE ROLE ${role} LOGIN PASSWORD 'password';`).join('')}
     CREATE ROLE service_role BYPASSRLS;
     GRANT "Shopper", service_role TO authenticator`,
  ),
);

/** A database as such a host makes it, and the URL of its owner, who is no superuser. */
async function hostedDatabase() {
  const url = await servers.postgres.createDatabase();
  await run(url, `ALTER DATABASE ${new URL(url).pathname.slice(1)} OWNER TO owner`);
  const owner = as('owner', url);
  for (const kind of ['TABLES', 'SEQUENCES', 'ROUTINES']) {
    await run(
      owner,
      `ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON ${kind} TO ${QUOTED}, service_role`,
    );
  }
  return { url, owner };
}

/** Every object in the schema on which the role has any right. */
async function openTo(role: string, url: string) {
  const rows = await run(
    url,
    `SELECT relname AS name FROM pg_class WHERE relnamespace = 'public'::regnamespace AND CASE relkind
       WHEN 'S' THEN has_sequence_privilege('${role}', oid, 'USAGE, SELECT, UPDATE')
       WHEN 'i' THEN false
       ELSE has_table_privilege('${role}', oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER') END
     UNION ALL SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace
       AND prosecdef AND has_function_privilege('${role}', oid, 'EXECUTE')`,
  );
  return rows.map(({ name }) => name);
}

describe('on a host that serves the public schema to anonymous roles', () => {
  it("closes all of the catalog to visitors, and leaves the host's other tables alone", async () => {
    const { url, owner } = await hostedDatabase();
    await run(owner, 'CREATE TABLE guestbook ()');
    await migrate(owner);
    for (const role of VISITORS) expect(await openTo(role, url)).toEqual(['guestbook']);
    expect(await openTo('service_role', url)).toContain('listings');
    for (const sql of ['UPDATE listings SET price_cents = 1', 'SELECT fold_cache_outbox()']) {
      await expect(run(url, `SET ROLE anon; ${sql}`)).rejects.toThrow('permission denied');
    }
  });

  it('keeps the rights of a pod, a price feed and a role that relied on PUBLIC', async () => {
    const { url, owner } = await hostedDatabase();
    await migrate(owner);
    await run(owner, `${POD_GRANTS} GRANT SELECT (id), UPDATE (price_cents) ON listings TO feed`);
    await run(owner, 'GRANT SELECT ON sales TO PUBLIC; CALL close_catalog_to_anonymous()');
    expect([await openTo('anon', url), await openTo('reports', url)]).toEqual([[], ['sales']]);

    const pod = await startApp(servers, { DATABASE_URL: as('catalog_pod', url) });
    await stock(pod);
    await cacheOn([pod], '/listings/mug');
    await run(as('feed', url), "UPDATE listings SET price_cents = 7 WHERE id = 'mug'");
    await oneSecondOfReads([pod], '/listings/mug');
    expect((await pod.http.get('/listings/mug')).body.priceCents).toBe(7);
    await pod.admin.post('/admin/cache/trending/refresh').expect(200);
  });

  it('refuses to pass over a right that comes through another role', async () => {
    const { url, owner } = await hostedDatabase();
    await run(url, 'CREATE ROLE readers ROLE web_anon');
    await run(owner, 'ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO readers');
    await expect(migrate(owner)).rejects.toThrow(/web_anon has rights on \w+ through another role/);
  });
});

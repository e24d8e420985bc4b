import { execa } from 'execa';
import { postgresProgram, startPostgresCopy, waitUntil } from '#local-stack';
import { answers, cacheOn, oneSecondOfReads, outboxPruned, useFleet } from './support/fleet.js';
import { stock } from './support/records.js';
import { useServers } from './support/servers.js';

const PATHS = ['/listings/mug', '/sellers/kiln', '/categories'];
const RELAY = /cache_outbox/;

/** Each test has servers and pods of its own, since it leaves them on another database. */
function useRestoredFleet() {
  const servers = useServers();
  const fleet = useFleet(servers);
  const readAll = (pods = fleet.pods) => Promise.all(PATHS.map((path) => answers(pods, path)));
  let backedUp: unknown;
  beforeAll(async () => {
    await stock(fleet.writer);
    await outboxPruned(fleet.database);
    backedUp = await readAll([fleet.reader]);
  });
  return {
    servers,
    fleet,
    async writeWhatWillBeLost() {
      await fleet.database.query("UPDATE sellers SET name = 'Lost'");
      await fleet.database.query("UPDATE categories SET name = 'Lost'");
      await fleet.writer.admin.patch('/listings/mug').send({ priceCents: 1 }).expect(200);
      await outboxPruned(fleet.database);
      await cacheOn(fleet.pods, ...PATHS);
      expect(await readAll([fleet.reader])).not.toEqual(backedUp);
    },
    expectRestored: async (pods = fleet.pods) => {
      for (const pod of pods) expect(await readAll([pod])).toEqual(backedUp);
    },
    async startCopy(role: 'primary' | 'standby' = 'primary') {
      const copy = await startPostgresCopy(servers.postgres, role);
      servers.dependants.add(() => copy.stop());
      return copy;
    },
  };
}

describe('an older copy is promoted', () => {
  const scene = useRestoredFleet();
  const { fleet, expectRestored } = scene;

  it('and no pod that has found it serves a lost value, though the old primary still answers', async () => {
    const copy = await scene.startCopy();
    await scene.writeWhatWillBeLost();

    // One pod's relay alone reconnects. Its pool, and all of the other pod, stay on the old primary.
    const { reader, writer } = fleet;
    reader.toPostgres.pointAt(copy);
    reader.toPostgres.cut({ only: RELAY });
    await oneSecondOfReads(fleet.pods, ...PATHS);
    await expectRestored([reader]);
    await cacheOn([reader], ...PATHS);
    await writer.admin.delete('/admin/cache/listing');
    await cacheOn([writer], ...PATHS);
    await expectRestored([reader]);

    writer.toPostgres.pointAt(copy);
    writer.toPostgres.cut();
    await oneSecondOfReads(fleet.pods, ...PATHS);
    await cacheOn(fleet.pods, ...PATHS);
    await expectRestored();
  });
});

describe("the database's name leads to a standby", () => {
  const scene = useRestoredFleet();
  const { fleet, servers } = scene;

  it('and no pod reads it, names the cause, and is back as soon as the name is', async () => {
    const standby = await scene.startCopy('standby');
    await scene.writeWhatWillBeLost();
    const { toPostgres, http } = fleet.reader;
    toPostgres.pointAt(standby);
    toPostgres.cut();
    await oneSecondOfReads([fleet.reader], ...PATHS);
    for (const path of PATHS) await http.get(path).expect(503);
    await http.get('/health/ready').expect(200, /It is a standby/);

    toPostgres.pointAt(servers.postgres);
    const answered = async () => (await http.get('/listings/mug')).body.priceCents;
    expect(await waitUntil(answered, 'a price')).toBe(1);
  });
});

describe('a dump is restored over the database', () => {
  const scene = useRestoredFleet();
  const { fleet, expectRestored } = scene;

  it('and no pod serves a lost value from 1 s later', async () => {
    const url = fleet.databaseUrl;
    const { stdout: dump } = await execa`${postgresProgram('pg_dump')} --clean -d ${url}`;
    await scene.writeWhatWillBeLost();
    for (const { toPostgres } of fleet.pods) toPostgres.refuse();
    await execa({ input: dump })`${postgresProgram('psql')} -X -1 -v ON_ERROR_STOP=1 -d ${url}`;
    for (const { toPostgres } of fleet.pods) toPostgres.restore();
    await oneSecondOfReads(fleet.pods, ...PATHS);
    await cacheOn(fleet.pods, ...PATHS);
    await expectRestored();
  });
});

describe('a column is rewritten by ALTER TABLE, which fires no trigger', () => {
  const { fleet } = useRestoredFleet();

  it('and no pod serves its old values from 1 s later', async () => {
    await cacheOn(fleet.pods, '/sellers/kiln');
    await fleet.database.query('ALTER TABLE sellers ALTER name TYPE text USING upper(name)');
    await oneSecondOfReads(fleet.pods, '/sellers/kiln');
    await cacheOn(fleet.pods, '/sellers/kiln');
    const rewritten = { name: 'KILN WORKS' };
    expect(await answers(fleet.pods, '/sellers/kiln')).toMatchObject([rewritten, rewritten]);
  });
});

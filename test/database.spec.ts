import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { waitUntil } from '#local-stack';
import { Database } from '../apps/catalog-api/src/database/database.js';
import { DatabaseUnavailableError } from '../apps/catalog-api/src/database/errors.js';
import { DatabaseLife } from '../apps/catalog-api/src/database/life.js';
import { assertMigrated, migrate } from '../apps/catalog-api/src/database/migrations.js';
import { useApp } from './support/app.js';
import { blocked, hold } from './support/locks.js';
import { logged } from './support/logs.js';
import { seller, stock } from './support/records.js';
import { useServers } from './support/servers.js';

const servers = useServers();

describe('Database', () => {
  let url, database, other;
  beforeEach(async () => {
    url = await servers.postgres.createDatabase();
    database = new Database({ url, poolMax: 1 });
    other = new Database({ url, poolMax: 2 });
    await other.query('CREATE TABLE notes (n integer)');
  });
  afterEach(() => Promise.all([database.close(), other.close()]));

  const backend = async () => (await database.query('SELECT pg_backend_pid() AS pid'))[0].pid;
  const terminate = (pid) => other.query('SELECT pg_terminate_backend($1, 5000)', [pid]);
  const failure = (promise) =>
    promise.then(
      () => undefined,
      (error) => error,
    );

  it.each([
    ['a query', (sql, limit) => database.query(sql, [], limit)],
    ['a transaction', (sql, limit) => database.transaction((tx) => tx.query(sql), limit)],
    ['one statement of it', (sql, limit) => database.transaction((tx) => tx.query(sql, [], limit))],
  ])('has Postgres cancel %s at its deadline, and keeps the connection', async (_, run) => {
    const pid = await backend();
    const error = await failure(run('SELECT pg_sleep(4)', { timeoutMs: 100 }));
    expect(error).toBeInstanceOf(DatabaseUnavailableError);
    expect(error.message).toContain('statement timeout');
    const sleepers = "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    expect(await other.query(sleepers)).toEqual([]);
    expect(await backend()).toBe(pid);
  });

  it('goes on when a new connection is greeted and terminated in one packet', async () => {
    const READY_FOR_QUERY = 'Z\0\0\0\x05I';
    let terminating: Promise<unknown> = Promise.resolve();
    const proxy = createServer((client) => {
      const server = connect(servers.postgres.port, '127.0.0.1');
      client.on('error', () => {}).pipe(server);
      const held: Buffer[] = [];
      server.on('end', () => client.end(Buffer.concat(held)));
      server.on('data', (bytes: Buffer) => {
        if (held.length === 0 && !bytes.includes(READY_FOR_QUERY)) return client.write(bytes);
        if (held.push(bytes) > 1) return;
        terminating = other.query(
          'SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE client_port = $1',
          [server.localPort],
        );
      });
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    const { port } = proxy.address() as { port: number };
    const doomed = new Database({ url: Object.assign(new URL(url), { port }).href, poolMax: 1 });
    const error = await failure(doomed.query('SELECT 1'));
    const { idle } = doomed.stats();
    await Promise.all([doomed.close(), terminating]);
    proxy.close();
    expect(error).toBeInstanceOf(DatabaseUnavailableError);
    expect([error.message, idle]).toEqual([expect.stringContaining('administrator command'), 0]);
  });

  it("passes on a statement's own error, and rolls back", async () => {
    await expect(database.query('SELECT 1 / $1', [0])).rejects.toMatchObject({ code: '22012' });
    const work = async (tx) => {
      await tx.query('INSERT INTO notes VALUES (1)');
      throw new Error('changed my mind');
    };
    await expect(database.transaction(work)).rejects.toThrow('changed my mind');
    expect(await database.query('SELECT FROM notes')).toEqual([]);
  });

  it("leaves no transaction open after a failed read that checks the database's life", async () => {
    const reader = new Database({ url, poolMax: 1, life: new DatabaseLife() });
    await failure(reader.query('SELECT 1 / 0', [], { isRead: true }));
    const rows = await reader.query('SELECT 1 AS n').finally(() => reader.close());
    expect(rows).toEqual([{ n: 1 }]);
  });

  it('does not report a commit after a failed statement, or take statements after one', async () => {
    const swallow = (tx) => failure(tx.query('SELECT 1 / 0'));
    await expect(database.transaction(swallow)).rejects.toThrow('nothing was committed');
    const leaked = await database.transaction(async (tx) => tx);
    await expect(leaked.query('SELECT 1')).rejects.toThrow('already ended');
  });

  it('outlives the termination of an idle connection', async () => {
    const pid = await backend();
    await terminate(pid);
    await waitUntil(() => database.stats().idle === 0, 'the pool to drop it');
    expect(await backend()).not.toBe(pid);
  });

  it('outlives the termination of a busy connection', async () => {
    const pid = await backend();
    const commit = await hold(other, 'LOCK notes');
    const running = failure(database.query('SELECT FROM notes'));
    await blocked(other, 1);
    await terminate(pid);
    expect(await running).toBeInstanceOf(DatabaseUnavailableError);
    expect(await backend()).not.toBe(pid);
    await commit();
  });

  it('outlives the termination of a connection between two statements', async () => {
    const pid = await backend();
    const error = await failure(database.transaction(() => terminate(pid)));
    expect(error).toBeInstanceOf(DatabaseUnavailableError);
    expect(await backend()).not.toBe(pid);
  });

  it('gives up on a frozen server, and replaces the connection', async () => {
    const pid = await backend();
    servers.postgres.freeze();
    const error = await failure(database.query('SELECT 1', [], { timeoutMs: 50 }));
    servers.postgres.thaw();
    expect(error).toBeInstanceOf(DatabaseUnavailableError);
    expect(await backend()).not.toBe(pid);
  });

  it('leaves a server that has become read-only', async () => {
    const pid = await backend();
    await database.query('SET default_transaction_read_only = on');
    const write = () => database.query('INSERT INTO notes VALUES (1)');
    await expect(write()).rejects.toBeInstanceOf(DatabaseUnavailableError);
    await write();
    expect(await backend()).not.toBe(pid);
  });

  it('bounds the wait for a full pool, and warns once', async () => {
    const commit = await hold(database, 'SELECT 1');
    const errors = await Promise.all([1, 2, 3].map(() => failure(database.query('SELECT 1'))));
    await commit();
    for (const error of errors) expect(error).toBeInstanceOf(DatabaseUnavailableError);
    expect(logged(/saturated: 1 of 1 connections in use, a caller waited \d+ ms/)).toHaveLength(1);
    expect(database.stats()).toMatchObject({ max: 1, inUse: 0, waiting: 0, waits: 3 });
  });

  it('closes without waiting for a statement', async () => {
    const commit = await hold(other, 'LOCK notes');
    const running = failure(database.query('SELECT FROM notes', [], { timeoutMs: 120_000 }));
    await blocked(other, 1);
    await database.close();
    expect((await running).message).toContain('closed');
    await commit();
  });

  it('is migrated once by several callers at once, and may then be ahead', async () => {
    await expect(assertMigrated(database)).rejects.toThrow('schema is behind');
    const applied = await Promise.all([1, 2, 3, 4].map(() => migrate(url)));
    expect(applied.filter((names) => names.length > 0)).toHaveLength(1);

    await database.query(`INSERT INTO pgmigrations (name, run_on) VALUES ('9999_next', now())`);
    await assertMigrated(database);
    expect(await migrate(url)).toEqual([]);

    await database.query('DELETE FROM pgmigrations WHERE name = $1', [applied.flat()[0]]);
    await expect(assertMigrated(database)).rejects.toThrow(applied.flat()[0]);
  });
});

describe('writers that wait for a row lock', () => {
  const app = useApp(servers, { DB_POOL_MAX: '6' });

  it('take a third of the pool, so prices still load, and the rest are refused', async () => {
    await stock(app);
    const commit = await hold(app.database, "SELECT FROM listings WHERE id = 'mug' FOR UPDATE");
    const writes = Array.from({ length: 12 }, async (_, stock) =>
      app.admin.patch('/listings/mug').send({ stock }),
    );
    await blocked(app.database, 2);
    await app.http.get('/listings/mug').expect(200);
    const refusal = await Promise.race(writes);
    const { inUse } = app.nest.get(Database).stats();
    await commit();
    await Promise.all(writes);

    expect([refusal.status, refusal.headers['retry-after']]).toEqual([503, '1']);
    expect(logged(/all 2 connections for writes are in use/)).not.toEqual([]);
    expect(inUse).toBeLessThan(6);
    await app.admin.patch('/listings/mug').send({ stock: 1 }).expect(200);
  });
});

describe('the service without Postgres', () => {
  const app = useApp(servers);

  it('answers 503 with Retry-After, logs each write, and recovers', async () => {
    const write = () => app.admin.post('/sellers').send(seller());
    await write().expect(200);
    await servers.postgres.kill();
    const responses = await Promise.all(Array.from({ length: 20 }, write));
    await servers.postgres.restart();

    for (const { status, type, headers, text } of responses) {
      expect([status, type, headers['retry-after']]).toEqual([
        503,
        'application/problem+json',
        '1',
      ]);
      expect(text).not.toContain('127.0.0.1');
    }
    expect(logged(/answered 503/)).toHaveLength(20);
    await write().expect(200);
  });
});

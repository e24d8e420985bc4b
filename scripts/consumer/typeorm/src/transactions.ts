// Runs the manual's two transactions against Postgres, and exits with 1 if either misbehaves.
import { strict as assert } from 'node:assert';
import { createCache } from 'nestjs-stampede-cache';
import { Client } from 'pg';
import { DataSource, EntitySchema } from 'typeorm';
import type { Price } from './db.js';
import { reprice as repriceWithPg } from './pg/reprice.js';
import { price } from './prices.service.js';
import { reprice as repriceWithTypeOrm } from './typeorm/reprice.js';

const url = process.env.DATABASE_URL!;
const columns = { id: { type: String, primary: true }, cents: { type: Number } };
const entities = [new EntitySchema<Price>({ name: 'prices', columns })];
const source = new DataSource({ type: 'postgres', url, entities, synchronize: true });
const client = new Client(url);
const cache = createCache({ redis: process.env.REDIS_URL! });

async function read(manager = source.manager): Promise<number | undefined> {
  const load = () => manager.findOneBy<Price>('prices', { id: 'mug' });
  return (await cache.getOrLoad(price, 'mug', load))?.cents;
}

/** The commit waits at a lock, and a read comes between the invalidation and it. */
async function survivesEarlyRead(cents: number, reprice: () => Promise<void>): Promise<void> {
  const gate = source.createQueryRunner();
  await gate.query('SELECT pg_advisory_lock(1)');
  const before = await read();
  const repriced = reprice();
  while ((await source.query('SELECT FROM pg_locks WHERE NOT granted')).length === 0);
  assert.equal(await read(), before);
  await gate.query('SELECT pg_advisory_unlock(1)');
  await Promise.all([repriced, gate.release()]);
  assert.equal(await read(), cents);
}

async function publishesNoRollback(): Promise<void> {
  await cache.invalidate(price, 'mug');
  const work = () =>
    source.transaction(async (manager) => {
      await manager.update('prices', 'mug', { cents: -1 });
      assert.equal(await read(manager), -1);
      throw new RangeError('Rolled back');
    });
  await assert.rejects(cache.transaction(work), RangeError);
  assert.equal(await read(), 300);
}

async function main(): Promise<void> {
  await Promise.all([source.initialize(), client.connect(), cache.open()]);
  await client.query(`
    INSERT INTO prices VALUES ('mug', 100);
    CREATE FUNCTION wait_at_gate() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
    CREATE CONSTRAINT TRIGGER at_commit AFTER UPDATE ON prices INITIALLY DEFERRED
      FOR EACH ROW EXECUTE FUNCTION wait_at_gate()`);
  await survivesEarlyRead(200, () => repriceWithTypeOrm(cache, source, 'mug', 200));
  await survivesEarlyRead(300, () => repriceWithPg(cache, client, 'mug', 300));
  await publishesNoRollback();
  await Promise.all([source.destroy(), client.end(), cache.close()]);
}

void main();

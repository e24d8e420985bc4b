import { randomBytes } from 'node:crypto';
import type { Database } from '../../apps/catalog-api/src/database/database.js';

/** Gives a function that tells how many aggregates have been saved from now on, by Postgres's own count. */
export async function countPasses(database: Database) {
  const name = `passes_${randomBytes(4).toString('hex')}`;
  for (const statement of [
    `CREATE TABLE ${name} ()`,
    `CREATE FUNCTION ${name}() RETURNS trigger LANGUAGE plpgsql
     AS $$ BEGIN INSERT INTO ${name} DEFAULT VALUES; RETURN NULL; END $$`,
    `CREATE TRIGGER ${name} AFTER INSERT ON rankings FOR EACH ROW
     WHEN (NEW.category IS NULL AND NEW.figures IS NOT NULL) EXECUTE FUNCTION ${name}()`,
  ]) {
    await database.query(statement);
  }
  return async () => (await database.query(`SELECT FROM ${name}`)).length;
}

import { Database } from '../database/database.js';
import { assertMigrated } from '../database/migrations.js';
import { seed } from '../seed/seed.js';
import { readEnvironment } from '../settings/environment.js';
import { readDatabaseUrl } from '../settings/settings.js';

export async function run(scale: number): Promise<void> {
  const database = new Database({ url: readDatabaseUrl(readEnvironment()), poolMax: 1 });
  try {
    await assertMigrated(database);
    await seed(database, { scale, log: console.log });
  } finally {
    await database.close();
  }
}

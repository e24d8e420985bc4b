import { Logger } from '@nestjs/common';
import { createApp, listen } from '../app.js';
import { Database } from '../database/database.js';
import { DatabaseUnavailableError, sqlState } from '../database/errors.js';
import { assertMigrated } from '../database/migrations.js';
import { drainBeforeClosing } from '../health/drain.js';
import { JsonLogger } from '../logging/json-logger.js';
import { readEnvironment } from '../settings/environment.js';
import { Settings } from '../settings/settings.js';

/** Postgres is up, and refuses the user or the password (28) or knows no such database (3D). */
const WRONG_URL = /^(28|3D)/;

const logger = new Logger('Catalog');

export async function run(): Promise<void> {
  const settings = new Settings(readEnvironment());
  Logger.overrideLogger(new JsonLogger());
  await checkDatabase(settings.databaseUrl);

  const app = await createApp(settings);
  drainBeforeClosing(app.getHttpAdapter().getInstance());
  app.enableShutdownHooks(['SIGTERM', 'SIGINT'], { useProcessExit: true });
  try {
    const { url, metricsUrl } = await listen(app);
    logger.log(`Listening on ${url}, with metrics on ${metricsUrl}`);
  } catch (error) {
    await app.close();
    throw error;
  }
  if (settings.adminTokens.length === 0) logger.warn('ADMIN_TOKEN is not set: writes are refused');
}

/** An outage does not stop the start, since a pod can serve from Redis. A mistake does. */
async function checkDatabase(url: string): Promise<void> {
  const database = new Database({ url, poolMax: 1 });
  try {
    await assertMigrated(database);
  } catch (error) {
    if (!(error instanceof DatabaseUnavailableError)) throw error;
    if (WRONG_URL.test(sqlState(error.cause) ?? '')) {
      throw new Error(`DATABASE_URL was refused: ${error.reason}`, { cause: error });
    }
    logger.warn(`Starting without a check of the schema. ${error.message}`);
  } finally {
    await database.close();
  }
}

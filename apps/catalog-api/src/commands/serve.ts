import { Logger } from '@nestjs/common';
import { createApp, listen } from '../app.js';
import { Database } from '../database/database.js';
import { DatabaseUnavailableError } from '../database/errors.js';
import { assertMigrated } from '../database/migrations.js';
import { isMisconfiguration } from '../database/misconfiguration.js';
import { drainBeforeClosing } from '../health/drain.js';
import { JsonLogger } from '../logging/json-logger.js';
import { readEnvironment } from '../settings/environment.js';
import { Settings } from '../settings/settings.js';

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
    if (isMisconfiguration(error)) {
      throw new Error(`DATABASE_URL does not work: ${error.reason}`, { cause: error });
    }
    logger.warn(`Starting without a check of the schema. ${error.message}`);
  } finally {
    await database.close();
  }
}

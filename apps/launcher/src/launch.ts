import { randomBytes } from 'node:crypto';
import { describeExit, type Program, type Server, startPostgres, startRedis } from '#local-stack';
import { checkAddress } from './addresses.js';
import { banner } from './banner.js';
import { catalogCommand, isReady } from './catalog-command.js';
import {
  generatedToken,
  lockData,
  newSecret,
  POSTGRES_DIR,
  resetData,
  saveVariables,
} from './local-data.js';
import { SECRETS, type Settings } from './settings.js';

const NOT_SEEDED = 'A database given in DATABASE_URL gets no demo data. For that: npx catalog seed';

export interface LaunchOptions {
  reset: boolean;
  stopping: AbortSignal;
}

/** Runs everything until `stopping` aborts or the service ends, then stops it in reverse order. */
export async function launch(
  settings: Settings,
  { reset, stopping }: LaunchOptions,
): Promise<void> {
  const cleanups: (() => unknown)[] = [];
  let isClosing = false;

  /** Returns the server's URL. The service outlasts an outage, so one is only reported. */
  async function startPrivate(name: string, start: () => Promise<Server>): Promise<string> {
    stopping.throwIfAborted();
    console.log(`Starting a private ${name}`);
    const server = await start();
    cleanups.unshift(() => server.stop());
    void server.exited().then((exit) => {
      if (isClosing) return;
      const lastLines = server.log().trim().split('\n').slice(-5).join('\n');
      console.error(
        `The private ${name} ${describeExit(exit)}. Restart to get it back.\n${lastLines}`,
      );
    });
    return server.url;
  }

  function interruptible(program: Program): Program {
    stopping.throwIfAborted();
    stopping.addEventListener('abort', () => void program.stop());
    return program;
  }

  stopping.addEventListener('abort', () => console.log('\nStopping'));
  try {
    if (!settings.DATABASE_URL) cleanups.unshift(await lockData());
    const api = await checkAddress(settings, 'PORT');
    const metrics = await checkAddress(settings, 'METRICS_PORT');
    if (reset) {
      console.log('Deleting the private database and the generated token');
      await resetData();
    }

    const env = {
      DATABASE_URL:
        settings.DATABASE_URL ??
        (await startPrivate('Postgres', () => startPostgres({ dataDir: POSTGRES_DIR }))),
      REDIS_URL:
        settings.REDIS_URL ??
        (await startPrivate('Redis', () => startRedis({ password: newSecret() }))),
      ADMIN_TOKEN: settings.ADMIN_TOKEN ?? (await generatedToken()),
      PORT: `${api.port}`,
      METRICS_PORT: `${metrics.port}`,
      ...ownNamespace(settings),
    };

    // A secret that the user gave is not ours to write down.
    await saveVariables(SECRETS.flatMap((name) => (settings[name] ? [] : [[name, env[name]]])));

    await interruptible(catalogCommand('migrate', env)).run();
    if (settings.DEMO_DATA) {
      if (settings.DATABASE_URL) console.log(NOT_SEEDED);
      else await interruptible(catalogCommand('seed', env)).run();
    }

    // The service itself limits how long it stays unready.
    const service = catalogCommand('serve', env, {
      isReady: () => isReady(api.url),
      startTimeoutMs: Infinity,
    });
    await interruptible(service).start();
    console.log(banner({ settings, env, apiUrl: api.url, metricsUrl: metrics.url }));

    const exit = await service.exited;
    if (exit.code !== 0) throw new Error(`catalog serve ${describeExit(exit)}`);
  } catch (error) {
    if (!stopping.aborted) throw error;
  } finally {
    isClosing = true;
    for (const cleanup of cleanups) await cleanup();
  }
}

/**
 * A given Redis may hold entries made from another database, or from the private one before a reset
 * or a seed, and other pods may read what we put there. So the private database gets a namespace
 * that is new at each start.
 */
function ownNamespace(settings: Settings): { CACHE_NAMESPACE?: string } {
  const isNeeded = settings.REDIS_URL && !settings.DATABASE_URL && !settings.CACHE_NAMESPACE;
  return isNeeded ? { CACHE_NAMESPACE: `catalog-${randomBytes(4).toString('hex')}` } : {};
}

import ms from 'ms';
import type { Duration } from '#cache';
import { type Environment, parseEnvironment } from './environment.js';
import { databaseVariables, variables } from './variables.js';
import { defaultAmong, type TrendingWindow } from './windows.js';

/** What `serve` runs with. The URLs and the tokens are secrets: never log this object. */
export class Settings {
  readonly databaseUrl: string;
  readonly redisUrl: string;
  readonly host: string;
  /** 0 takes any free port. */
  readonly port: number;
  readonly metricsPort: number;
  /** Each is accepted. With none, writes are refused. */
  readonly adminTokens: readonly string[];
  readonly dbPoolMax: number;
  readonly trending: Readonly<Record<'staleUntil' | 'loadTimeout', Duration>>;
  readonly windows: readonly TrendingWindow[];
  /** For a request that names none. */
  readonly defaultWindow: TrendingWindow;
  readonly cacheNamespace: string;
  readonly corsOrigins: readonly string[];
  /** After SIGTERM, how long the pod goes on serving while it reports that it is not ready. */
  readonly shutdownDelayMs: number;

  /** Throws an error that names every bad variable and its reason. */
  constructor(environment: Environment) {
    const values = parseEnvironment(variables, environment);
    this.databaseUrl = values.DATABASE_URL;
    this.redisUrl = values.REDIS_URL;
    this.host = values.HOST;
    this.port = values.PORT;
    this.metricsPort = values.METRICS_PORT;
    this.adminTokens = values.ADMIN_TOKEN;
    this.dbPoolMax = values.DB_POOL_MAX;
    this.trending = {
      staleUntil: values.TRENDING_STALE_UNTIL,
      loadTimeout: values.TRENDING_LOAD_TIMEOUT,
    };
    const usualMs = ms(values.TRENDING_FRESH);
    this.windows = values.TRENDING_WINDOWS.map((each) => ({
      ...each,
      freshMs: each.freshMs ?? usualMs,
    }));
    this.defaultWindow = defaultAmong(this.windows);
    this.cacheNamespace = values.CACHE_NAMESPACE;
    this.corsOrigins = values.CORS_ORIGINS;
    this.shutdownDelayMs = ms(values.SHUTDOWN_DELAY);
  }
}

/** The one setting of the commands that only talk to Postgres. */
export function readDatabaseUrl(environment: Environment): string {
  return parseEnvironment(databaseVariables, environment).DATABASE_URL;
}

import { randomBytes } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { Redis } from 'ioredis';
import pg from 'pg';
import {
  ensureInstalled,
  PGREP,
  POSTGRES,
  type PostgresOptions,
  type PostgresServer,
  Program,
  REDIS,
  type RedisServer,
  startPostgres,
  startRedis,
} from '#local-stack';
import { Client } from './client.js';
import { Pod, type Variables } from './pod.js';

const CATALOG = fileURLToPath(new URL('../../../catalog-api/dist/main.js', import.meta.url));
/** Soon, so that a drill does not take its own client's pause for the pods'. */
const RECONNECT_MS = 50;

export interface StackOptions {
  /** As for `catalog seed`. Zero leaves the database empty. */
  readonly scale: number;
  readonly postgres?: PostgresOptions['settings'];
}

/** Private servers on loopback with the demo data, and the pods that run on them. */
export class Stack {
  readonly adminToken: string = randomBytes(24).toString('hex');
  readonly client: Client = new Client(this.adminToken);
  /** The drill's own connections, for looking on and for doing harm. */
  readonly sql: pg.Pool;
  readonly redisClient: Redis;
  private readonly pods: Pod[] = [];

  private constructor(
    readonly postgres: PostgresServer,
    readonly redis: RedisServer,
  ) {
    this.sql = new pg.Pool({ connectionString: postgres.url, max: 4 }).on('error', () => undefined);
    this.redisClient = new Redis(redis.url, {
      retryStrategy: () => RECONNECT_MS,
      maxRetriesPerRequest: 400,
    }).on('error', () => undefined);
  }

  /** The caller stops it. */
  static async start({ scale, postgres: settings }: StackOptions): Promise<Stack> {
    await ensureInstalled([POSTGRES, REDIS, PGREP]);
    const stack = new Stack(await startPostgres({ settings }), await startRedis());
    try {
      await stack.catalog('migrate');
      if (scale > 0) await stack.catalog('seed', '--scale', String(scale));
      return stack;
    } catch (error) {
      await stack.stop();
      throw error;
    }
  }

  /** Runs `work` on a new stack, and then stops all that is in it. */
  static async use<Result>(
    options: StackOptions,
    work: (stack: Stack) => Promise<Result>,
  ): Promise<Result> {
    const stack = await Stack.start(options);
    return work(stack).finally(() => stack.stop());
  }

  get variables(): Variables {
    return {
      DATABASE_URL: this.postgres.url,
      REDIS_URL: this.redis.url,
      ADMIN_TOKEN: this.adminToken,
      SHUTDOWN_DELAY: '1ms',
    };
  }

  /** Runs a `catalog` command to its end. */
  catalog(...args: string[]): Promise<void> {
    const name = `catalog ${args.join(' ')}`;
    const options = { name, command: process.execPath, env: this.variables };
    return new Program({ ...options, args: [CATALOG, ...args] }).run();
  }

  /** Starts the service as shipped, or another server if given Node's `args`. Resolves when ready. */
  async startPod(env?: Variables, args?: readonly string[]): Promise<Pod> {
    const pod = await this.addPod(env, args);
    await pod.program.start();
    return pod;
  }

  /** Like `startPod`, but leaves the starting to the caller. */
  async addPod(env: Variables = {}, args: readonly string[] = [CATALOG, 'serve']): Promise<Pod> {
    const pod = await Pod.create(args, { ...this.variables, ...env });
    this.pods.push(pod);
    return pod;
  }

  async stopPods(): Promise<void> {
    await Promise.all(this.pods.splice(0).map(({ program }) => program.stop()));
  }

  async stop(): Promise<void> {
    await this.stopPods();
    this.redisClient.disconnect();
    await Promise.all([this.sql.end(), this.postgres.stop(), this.redis.stop()]);
  }
}

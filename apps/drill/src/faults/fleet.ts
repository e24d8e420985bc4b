import { range, sum } from 'd3-array';
import { waitUntil } from '#local-stack';
import { splitCategories } from '../harness/categories.js';
import type { Pod, Variables } from '../harness/pod.js';
import { Stack } from '../harness/stack.js';
import { Shop } from '../history/shop.js';
import { Findings, type Kind } from '../figures/findings.js';
import { type Cure, type Outage, POD_ROLE } from './outages.js';
import { PostgresView, VIEW_SETTINGS } from '../harness/postgres-view.js';
import type { Size } from './sizes.js';

export const TRENDING_PATHS = ['7d', '24h', '30d'].map(
  (window) => `/trending?limit=1&window=${window}`,
);
export const TRENDING_KEYS = ['', ':24h', ':30d'].map((window) => `catalog:trending:v3${window}`);

/** The default pool and the relay's connection, with room for those being replaced. */
const CONNECTIONS_PER_POD = 15;
const REDIS_ERRORS = 'catalog_cache_redis_errors_total';

export type Scenario = (fleet: Fleet, findings: Findings) => Promise<void>;

/** How a scenario wants its pods. What it leaves out is the service's default. */
export interface Setup {
  readonly pods?: number;
  readonly freshMs?: number;
  readonly lifeMs?: number;
  /** More variables for each of the first pods. */
  readonly own?: readonly Variables[];
}

export interface Health {
  readonly status: string;
  readonly details: Record<'trending' | 'redis' | 'postgres', { readonly status: string }>;
}

export function podName(index: number): string {
  return `pod-${index}`;
}

export async function healthOf({ url }: Pod): Promise<Health> {
  return (await (await fetch(`${url}/health/ready`)).json()) as Health;
}

/** Servers with the demo data, and pods that last from one scenario to the next if they suit it. */
export class Fleet {
  readonly postgres: PostgresView;
  readonly shop: Shop;
  pods: Pod[] = [];
  private setup: string | undefined;
  private cures: Cure[] = [];
  private redisErrorsBefore: number = 0;

  private constructor(
    readonly stack: Stack,
    readonly size: Size,
    readonly listingIds: readonly string[],
    readonly categories: readonly string[],
  ) {
    this.postgres = new PostgresView(stack.sql);
    this.shop = new Shop(stack);
  }

  static async start(size: Size): Promise<Fleet> {
    const postgres = { ...VIEW_SETTINGS, max_connections: (size.pods + 2) * CONNECTIONS_PER_POD };
    const stack = await Stack.start({ scale: size.scale, postgres });
    await splitCategories(stack.sql, size.categories);
    await stack.sql.query(`
      CREATE ROLE ${POD_ROLE} LOGIN PASSWORD '${new URL(stack.postgres.url).password}';
      GRANT ALL ON ALL TABLES IN SCHEMA public TO ${POD_ROLE}`);
    const { rows } = await stack.sql.query<{ ids: string[]; slugs: string[] }>(`
      SELECT ARRAY(SELECT id FROM listings ORDER BY id) AS ids,
        ARRAY(SELECT slug FROM categories WHERE trending ORDER BY slug) AS slugs`);
    return new Fleet(stack, size, rows[0]!.ids, rows[0]!.slugs);
  }

  stop(): Promise<void> {
    return this.stack.stop();
  }

  /** Runs the scenario, and undoes what harm it has left. */
  async play(scenario: Scenario): Promise<Findings> {
    const findings = new Findings();
    try {
      await this.postgres.reset(true);
      await scenario(this, findings);
    } catch (error) {
      findings.failures.push(String(error));
      this.setup = undefined;
    }
    for (const cure of this.cures.splice(0).reverse()) await cure();
    return findings;
  }

  /** Resolves once such pods are warm and well, and hold no listing or category's ranking. */
  async prepare(setup: Setup = {}): Promise<void> {
    if (this.setup !== this.describe(setup) || this.pods.some(({ program }) => !program.pid)) {
      await this.replacePods(setup);
      await this.startPods();
    }
    await this.untilWell();
    for (const name of ['listing', 'category-trending']) {
      const empty = (): Promise<boolean> =>
        this.stack.client.call(this.pods[0]!, `DELETE /admin/cache/${name}`).then(
          () => true,
          () => false,
        );
      await waitUntil(empty, `an empty ${name} cache`);
    }
    this.redisErrorsBefore = await this.metric(REDIS_ERRORS);
  }

  /** Leaves an empty Redis, and new pods that are not started yet. */
  async replacePods(setup: Setup = {}): Promise<void> {
    const { pods = this.size.pods, freshMs, lifeMs, own = [] } = setup;
    await Promise.all(this.pods.map(({ program }) => program.kill()));
    await this.stack.redisClient.flushall();
    const add = (index: number): Promise<Pod> => {
      const url = new URL(`?application_name=${podName(index)}`, this.stack.postgres.url);
      url.username = POD_ROLE;
      return this.stack.addPod({
        DATABASE_URL: url.href,
        SHUTDOWN_DELAY: `${this.size.shutdownDelayMs}ms`,
        ...(freshMs && { TRENDING_FRESH: `${freshMs}ms` }),
        ...(lifeMs && { TRENDING_STALE_UNTIL: `${lifeMs}ms` }),
        ...own[index],
      });
    };
    this.pods = await Promise.all(range(pods).map(add));
    this.setup = this.describe(setup);
    this.redisErrorsBefore = 0;
  }

  async startPods(): Promise<void> {
    await Promise.all(this.pods.map(({ program }) => program.start()));
  }

  /** Resolves to the cure, which also runs at the scenario's end if it has not by then. */
  async inflict(outage: Outage): Promise<Cure> {
    return this.atEnd(await outage(this.stack));
  }

  /** Makes sure that `finish` runs, and only once. */
  atEnd<Result>(finish: () => Promise<Result>): () => Promise<Result> {
    let result: Promise<Result> | undefined;
    const once = (): Promise<Result> => (result ??= finish());
    this.cures.push(once);
    return once;
  }

  /** Resolves once each pod has been seen to pass the check. */
  async untilEach(check: (pod: Pod) => Promise<boolean>, description: string): Promise<void> {
    await Promise.all(
      this.pods.map((pod) => waitUntil(() => check(pod), `each pod to ${description}`, 60_000)),
    );
  }

  /** Resolves once each pod has reached both servers, and given every ranking fresh and a price. */
  async untilWell(): Promise<void> {
    await this.untilEach(async (pod) => {
      const { redis, postgres } = (await healthOf(pod)).details;
      return redis.status === 'up' && postgres.status === 'up';
    }, 'reach Redis and Postgres');
    for (const path of [...TRENDING_PATHS, `/listings/${this.listingIds[0]}`]) {
      await this.untilEach(async ({ url }) => {
        const { ok, headers } = await fetch(url + path, { method: 'HEAD' });
        return ok && !headers.get('cache-status')?.includes('stale');
      }, `give a fresh ${path}`);
    }
  }

  async untilRedisHoldsTrending(): Promise<void> {
    const holds = async (): Promise<boolean> =>
      (await this.stack.redisClient.exists(TRENDING_KEYS)) === TRENDING_KEYS.length;
    await waitUntil(holds, 'Redis to hold the rankings');
  }

  async metric(series: string): Promise<number> {
    const running = this.pods.filter(({ program }) => program.pid);
    return sum(await Promise.all(running.map((pod) => pod.metric(series))));
  }

  /**
   * The kind of a promise that needs Redis. A pod that is starved of CPU finds Redis too slow, and
   * then rightly loads for itself.
   */
  async givenRedis(): Promise<Kind> {
    return (await this.redisErrors()) > 0 ? 'timed' : 'always';
  }

  /** The pods' calls to Redis that have failed in this scenario. */
  async redisErrors(): Promise<number> {
    return (await this.metric(REDIS_ERRORS)) - this.redisErrorsBefore;
  }

  private describe(setup: Setup): string {
    return JSON.stringify({ pods: this.size.pods, ...setup });
  }
}

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { bisect, cumsum, median, range, sum } from 'd3-array';
import { DatabaseLife } from '../../../../catalog-api/dist/database/life.js';
import { OutboxRepository } from '../../../../catalog-api/dist/outbox/outbox.repository.js';
import type { Settings } from '../../../../catalog-api/dist/settings/settings.js';
import { TRENDING_WINDOWS } from '../../../../catalog-api/dist/trending/trending.schemas.js';
import type { Pod } from '../../harness/pod.js';
import { type Bench, type Row, SMALL_SCALE, type Turn } from '../bench.js';
import { type Findings, ratio, type Sample } from '../findings.js';
import { OURS } from '../names.js';
import { rawGet } from '../raw-get.js';
import { millisecondsOf, repeatFor } from '../timing.js';
import { CPU, RATE, saturate, type Traffic } from '../wrk.js';
import { HOT } from './http.js';

const ZIPF_PATHS = 50_000;
const DISTINCT_READS = 1000;
const TRICKLE_PER_SECOND = 20;
/** Commands come from timers, so a turn must span several of their periods. */
const COMMAND_TURNS = 3;
const COMMANDS = 'Redis commands a second';

export const POD_ROWS: Record<string, Row> = {
  zipf: {
    title: '`/trending/:category`, Zipf over all categories and windows, random query strings',
    scale: SMALL_SCALE,
    measure: zipf,
  },
  commands: {
    title: "a pod's Redis commands while it serves a hot near key",
    scale: SMALL_SCALE,
    measure: commands,
  },
  servers: {
    title: 'what a strict read that comes alone costs Redis, and an outbox poll Postgres',
    scale: SMALL_SCALE,
    measure: servers,
  },
  large: { title: 'a 1 MB value, and a small request beside it', scale: 0, measure: large },
  start: { title: 'start to ready, and resident memory', scale: SMALL_SCALE, measure: start },
};

async function zipf(bench: Bench): Promise<Findings> {
  const pod = await bench.startService();
  const { rows } = await bench.stack.sql.query<{ slug: string }>(`
    SELECT slug FROM categories LEFT JOIN listings ON category = slug
    WHERE trending GROUP BY slug ORDER BY count(id) DESC`);
  const rankings = rows.flatMap(({ slug }) =>
    TRENDING_WINDOWS.map((window) => `/trending/${slug}?window=${window}`),
  );
  for (const path of rankings) await rawGet(pod.url + path);

  const weights = cumsum(rankings, (_, rank) => 1 / (rank + 1));
  const draw = (): string => rankings[bisect(weights, Math.random() * weights.at(-1)!)]!;
  const traffic = (): Traffic => ({
    paths: range(ZIPF_PATHS).map(() => `${draw()}&ref=${randomUUID().slice(0, 8)}`),
  });
  const series = await bench.alternate({
    zipf: (seconds) => saturate(pod, traffic(), seconds),
    hot: (seconds) => saturate(pod, HOT, seconds),
  });
  return { series, ratios: [ratio(series, CPU, ['zipf', 'hot'], { atMost: 1.25 })] };
}

async function commands(bench: Bench): Promise<Findings> {
  const pod = await bench.startService();
  const processed = async (): Promise<number> => {
    const stats = await bench.stack.redisClient.info('stats');
    return Number(/total_commands_processed:(\d+)/.exec(stats)?.[1]);
  };
  const counting =
    (load: Turn): Turn =>
    async (seconds) => {
      const [before, startedAt] = [await processed(), performance.now()];
      const sample = await load(seconds * COMMAND_TURNS);
      const othersThanInfo = (await processed()) - before - 1;
      const elapsed = (performance.now() - startedAt) / 1000;
      return { [RATE]: sample[RATE]!, [COMMANDS]: othersThanInfo / elapsed };
    };
  const trickle: Turn = async (seconds) => {
    const sent = await repeatFor(seconds, () =>
      Promise.all([rawGet(pod.url + HOT.paths[0]), sleep(1000 / TRICKLE_PER_SECOND)]),
    );
    return { [RATE]: sent.length / seconds };
  };

  const series = await bench.alternate({
    trickle: counting(trickle),
    flood: counting((seconds) => saturate(pod, HOT, seconds)),
  });
  return { series, ratios: [ratio(series, COMMANDS, ['flood', 'trickle'], { atMost: 1.5 })] };
}

async function servers(bench: Bench): Promise<Findings> {
  const { redisClient, sql } = bench.stack;
  const [pod, other] = [await bench.startService(), await bench.startService()];
  const { rows: listings } = await sql.query<{ id: string }>('SELECT id FROM listings');
  const redisMicros = async (): Promise<number> => {
    const seconds = (await redisClient.info('cpu')).matchAll(/^used_cpu_(?:sys|user):(\S+)/gm);
    return sum(seconds, ([, each]) => Number(each)) * 1e6;
  };
  const perRead = async ({ url }: Pod): Promise<number> => {
    const before = await redisMicros();
    for (const { id } of listings.slice(0, DISTINCT_READS)) await rawGet(`${url}/listings/${id}`);
    return ((await redisMicros()) - before) / DISTINCT_READS;
  };
  const outbox = new OutboxRepository(
    { databaseUrl: bench.stack.postgres.url } as Settings,
    new DatabaseLife(),
  );
  const { snapshot } = await outbox.read(undefined, undefined);
  const series = await bench.alternate({
    async [OURS](seconds) {
      listings.push(...listings.splice(0, DISTINCT_READS)); // On to some that no pod holds.
      await bench.call(pod, 'DELETE /admin/cache/listing');
      const [missed, fetched, confirmed] = [
        await perRead(pod),
        await perRead(other),
        await perRead(other),
      ];
      const polls = await repeatFor(seconds, () =>
        millisecondsOf(() => outbox.read(undefined, snapshot)),
      );
      return {
        'µs of Redis CPU a miss': missed,
        'a fetch': fetched,
        'a confirmation': confirmed,
        'ms a poll, there and back': median(polls)!,
      };
    },
  });
  await outbox.onApplicationShutdown();
  return { series, ratios: [] };
}

async function large(bench: Bench): Promise<Findings> {
  const pod = await bench.startOurs('large-value-server');
  const [TOOK, STALL] = ['ms', 'slowest small request beside it, ms'];
  const probed = async (path: string, encoding: string): Promise<Sample> => {
    let isPending = true;
    const probing = (async () => {
      let slowest = 0;
      while (isPending) {
        slowest = Math.max(slowest, await millisecondsOf(() => rawGet(`${pod.url}/health/ready`)));
      }
      return slowest;
    })();
    const took = millisecondsOf(() => rawGet(pod.url + path, { 'accept-encoding': encoding }));
    const [ms, stall] = await Promise.all([took.finally(() => (isPending = false)), probing]);
    return { [TOOK]: ms, [STALL]: stall };
  };
  /** Times a request for a new value, after an untimed one for each of the `earlier` encodings. */
  const after =
    (earlier: string[], encoding: string): Turn =>
    async () => {
      const path = `/large/${randomUUID()}`;
      for (const each of earlier) await probed(path, each);
      return probed(path, encoding);
    };

  const series = await bench.alternate({
    miss: after([], 'identity'),
    hit: after(['identity'], 'identity'),
    'first gzip': after(['identity'], 'gzip'),
    'first brotli': after(['identity'], 'br'),
    'later brotli': after(['identity', 'br'], 'br'),
  });
  // Compressing on the main thread would hold a small request for nearly the whole time.
  const ratios = ['first gzip', 'first brotli'].map((name) => ({
    label: `${name}, slowest small request ÷ its own time`,
    value: median(series[name]!, (sample) => sample[STALL]! / sample[TOOK]!)!,
    atMost: 0.5,
  }));
  return { series, ratios };
}

async function start(bench: Bench): Promise<Findings> {
  const pod = await bench.startService();
  const series = await bench.alternate({
    async [OURS](seconds) {
      await pod.program.stop();
      await bench.stack.redisClient.flushall();
      const startMs = await millisecondsOf(() => pod.program.start());
      await sleep(seconds * 1000);
      const atRest = await megabytes(pod);
      await saturate(pod, HOT, seconds);
      return {
        'ms to ready, on an empty Redis': startMs,
        'MB at rest': atRest,
        'MB at the end of a full load': await megabytes(pod),
      };
    },
  });
  return { series, ratios: [] };
}

async function megabytes(pod: Pod): Promise<number> {
  return (await pod.usage()).residentBytes / 2 ** 20;
}

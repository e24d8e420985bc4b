import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { bisect, cumsum, median, range } from 'd3-array';
import { TRENDING_WINDOWS } from '../../../../catalog-api/dist/trending/trending.schemas.js';
import type { Pod } from '../../harness/pod.js';
import { type Bench, type Row, SMALL_SCALE, type Turn } from '../bench.js';
import { type Findings, ratio, type Sample } from '../findings.js';
import { OURS } from '../names.js';
import { rawGet } from '../raw-get.js';
import { millisecondsOf } from '../timing.js';
import { CPU, saturate, type Traffic } from '../wrk.js';
import { HOT } from './http.js';

const ZIPF_PATHS = 50_000;

export const POD_ROWS: Record<string, Row> = {
  zipf: {
    title: '`/trending/:category`, Zipf over all categories and windows, random query strings',
    scale: SMALL_SCALE,
    measure: zipf,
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

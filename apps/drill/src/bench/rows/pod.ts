import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { bisect, cumsum, median, range } from 'd3-array';
import { DEFAULT_WINDOWS } from '#catalog/settings/windows.js';
import type { Pod } from '../../harness/pod.js';
import { type Bench, type Row, SMALL_SCALE, type Turn } from '../bench.js';
import { type Measurement, medianOf, ratio, type Sample } from '../findings.js';
import { OURS } from '../names.js';
import { rawGet } from '../raw-get.js';
import { millisecondsOf } from '../timing.js';
import { CPU, saturate, type Traffic } from '../wrk.js';
import { HOT } from './http.js';

const ZIPF_PATHS = 50_000;

export const zipf: Row = {
  title: '`/trending/:category`, Zipf over every ranking, with random query strings',
  scale: SMALL_SCALE,
  measure: measureZipf,
};

export const large: Row = {
  title: 'a 1 MB value, and a small request beside it',
  scale: 0,
  measure: measureLarge,
};

export const start: Row = {
  title: 'start to ready, and resident memory',
  scale: SMALL_SCALE,
  measure: measureStart,
};

async function measureZipf(bench: Bench): Promise<Measurement> {
  const pod = await bench.startService();
  const { rows } = await bench.stack.sql.query<{ slug: string }>(`
    SELECT slug FROM categories LEFT JOIN listings ON category = slug
    WHERE trending GROUP BY slug ORDER BY count(id) DESC`);
  const rankings = rows.flatMap(({ slug }) =>
    DEFAULT_WINDOWS.split(',').map((window) => `/trending/${slug}?window=${window}`),
  );
  for (const path of rankings) await rawGet(pod.url + path);

  const weights = cumsum(rankings, (_, rank) => 1 / (rank + 1));
  const draw = (): string => rankings[bisect(weights, Math.random() * weights.at(-1)!)]!;
  const traffic = (): Traffic => ({
    paths: range(ZIPF_PATHS).map(() => `${draw()}&ref=${randomUUID().slice(0, 8)}`),
  });
  const series = await bench.alternate({
    zipf: (seconds) => saturate(pod, traffic(), seconds),
    '`/trending`': (seconds) => saturate(pod, HOT, seconds),
  });
  return { series, ratios: [ratio(series, CPU, ['zipf', '`/trending`'], { atMost: 1.25 })] };
}

async function measureLarge(bench: Bench): Promise<Measurement> {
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
  });
  // Compressing on the main thread would hold a small request for nearly the whole time.
  const stalls = ['first gzip', 'first brotli'].map((name) => ({
    label: `Share of its ${name} that another request waits`,
    value: median(series[name]!, (sample) => sample[STALL]! / sample[TOOK]!)!,
    atMost: 0.5,
  }));
  const times = ['miss', 'hit'].map((name) => ({
    label: `A ${name} on a 1 MB response, ms`,
    value: medianOf(series[name]!, TOOK),
  }));
  return { series, ratios: [...times, ...stalls] };
}

async function measureStart(bench: Bench): Promise<Measurement> {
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
        'Start to ready on an empty Redis, ms': startMs,
        'Memory at rest, MB': atRest,
        'Memory under full load, MB': await megabytes(pod),
      };
    },
  });
  const samples = series[OURS]!;
  const labels = Object.keys(samples[0]!);
  return { series, ratios: labels.map((label) => ({ label, value: medianOf(samples, label) })) };
}

async function megabytes(pod: Pod): Promise<number> {
  return (await pod.usage()).residentBytes / 2 ** 20;
}

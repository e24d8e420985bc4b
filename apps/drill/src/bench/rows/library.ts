import { randomUUID } from 'node:crypto';
import { median, quantile } from 'd3-array';
import type { Pod } from '../../harness/pod.js';
import { type Bench, type Row, SMALL_SCALE, type Turn } from '../bench.js';
import type { BatchSetup } from '../contenders/batch-server.js';
import type { Arrival, LibrarySetup, Workload } from '../contenders/library-server.js';
import type { Calls } from '../contenders/turns.js';
import {
  leadOverPeers,
  type Measurement,
  medianOf,
  ratio,
  type Sample,
  type Target,
} from '../findings.js';
import { BY_HAND, LIBRARY_PEERS, OURS } from '../names.js';
import { getJson } from '../raw-get.js';
import { repeatFor } from '../timing.js';

const TIME = 'µs a call';
const HANDOVER = 'median ms';

export const LIBRARY_ROWS: Record<string, Row> = {
  near: calls('`getOrLoad`, near hit', { tier: 'memory', atOnce: 1, keys: 1 }, { atLeast: 3 }),
  method: calls(
    '`@Cacheable`, near hit',
    { tier: 'memory', atOnce: 1, keys: 1, via: 'method' },
    { atLeast: 2 },
  ),
  codec: calls(
    '`getOrLoad`, near hit with a codec',
    { tier: 'memory', atOnce: 1, keys: 1, via: 'codec' },
    { atLeast: 1 },
  ),
  redis: calls(
    '`getOrLoad`, Redis hit, 64 at once over 1,000 keys',
    { tier: 'redis', atOnce: 64, keys: 1000 },
    { atLeast: 2 },
  ),
  fetch: calls(
    '`getOrLoad`, Redis hit on a value that this process does not hold',
    { tier: 'redis', atOnce: 64, keys: 1000, forgetful: true },
    { atLeast: 1 },
  ),
  miss: calls(
    '`getOrLoad`, miss, 64 at once',
    { tier: 'redis', atOnce: 64, keys: 0 },
    { atLeast: 0.6 },
  ),
  invalidate: calls(
    '`invalidate`, 64 at once, beside a plain delete',
    { tier: 'redis', atOnce: 64, keys: 1000, removing: true },
    { atLeast: 0.6 },
  ),
  batch: batches({ size: 100, isCold: true }, { atLeast: 2 }),
  'batch-large': batches({ size: 1000, isCold: true }, { atLeast: 2 }),
  'batch-hits': batches({ size: 100, isCold: false }, { atLeast: 2 }),
  handover: {
    title: "from the end of the holder's load, through its store, to a waiter in another process",
    scale: 0,
    measure: handover,
  },
};

function calls(title: string, workload: Workload, lead: Target): Row {
  return {
    title,
    scale: 0,
    async measure(bench) {
      const peers = bench.chosen(LIBRARY_PEERS);
      const limit = workload.tier === 'memory' ? (['lru-cache'] as const) : [];
      const turns: Record<string, Turn> = {};
      for (const contender of [OURS, ...peers, ...limit] as const) {
        const pod = await start(bench, { ...workload, contender });
        turns[contender] = (seconds) => callFor(pod, seconds);
      }
      const series = await bench.alternate(turns);
      return { series, ratios: leadOverPeers(series, TIME, peers, lead) };
    },
  };
}

function batches(workload: Omit<BatchSetup, 'contender'>, lead: Target): Row {
  const keys = workload.isCold ? 'cold keys, from Postgres' : 'hits in Redis';
  return {
    title: `\`getOrLoadMany\` of ${workload.size} ${keys}`,
    scale: SMALL_SCALE,
    async measure(bench) {
      const peers = bench.chosen(LIBRARY_PEERS);
      const turns: Record<string, Turn> = {};
      for (const contender of [OURS, ...peers, BY_HAND] as const) {
        const pod = await start(bench, { ...workload, contender });
        turns[contender] = (seconds) => callFor(pod, seconds);
      }
      const series = await bench.alternate(turns);
      const byHand = ratio(series, TIME, [BY_HAND, OURS]);
      return { series, ratios: [...leadOverPeers(series, TIME, peers, lead), byHand] };
    },
  };
}

function start(bench: Bench, setup: LibrarySetup | BatchSetup): Promise<Pod> {
  const script = 'size' in setup ? 'batch-server' : 'library-server';
  return setup.contender === OURS ? bench.startOurs(script, setup) : bench.startPeer(script, setup);
}

async function callFor(pod: Pod, seconds: number): Promise<Sample> {
  const turn = await getJson<Calls>(`${pod.url}/turn/${seconds}`);
  return {
    'calls a second': turn.calls / turn.seconds,
    [TIME]: (turn.seconds * 1e6) / turn.calls,
    'µs of CPU a call': turn.cpuMicros / turn.calls,
  };
}

/** No peer takes part: in none of these setups does one process wait for another's load. */
async function handover(bench: Bench): Promise<Measurement> {
  const setup: LibrarySetup = { contender: OURS, tier: 'memory', atOnce: 1, keys: 0 };
  const pods = [await start(bench, setup), await start(bench, setup)];

  const waiterDelay = async (): Promise<number> => {
    const path = `/arrive/${randomUUID()}`;
    const arrivals = await Promise.all(pods.map(({ url }) => getJson<Arrival>(url + path)));
    const waiter = arrivals.find(({ ranLoader }) => !ranLoader);
    if (waiter === undefined) throw new Error('Both processes ran the loader');
    return waiter.afterMs;
  };
  const series = await bench.alternate({
    async [OURS](seconds) {
      const delays = await repeatFor(seconds, waiterDelay);
      return { [HANDOVER]: median(delays)!, 'p90 ms': quantile(delays, 0.9)! };
    },
  });
  const value = medianOf(series[OURS]!, HANDOVER);
  return { series, ratios: [{ label: HANDOVER, value, atMost: 5 }] };
}

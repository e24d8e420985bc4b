import type { Pod } from '../../harness/pod.js';
import { type Bench, type Row, SMALL_SCALE, type Turn } from '../bench.js';
import type { BatchSetup } from '../contenders/batch-server.js';
import type { LibrarySetup, Workload } from '../contenders/library-server.js';
import type { Calls } from '../contenders/turns.js';
import { leadOverPeers, ratio, type Sample, type Target } from '../findings.js';
import { BY_HAND, LIBRARY_PEERS, OURS } from '../names.js';
import { getJson } from '../raw-get.js';

const TIME = 'µs a call';

/** Those without a target are the price of the guarantees: no peer checks, locks or stamps. */
export const LIBRARY_ROWS: Record<string, Row> = {
  near: calls('`getOrLoad`, near hit', { tier: 'memory', atOnce: 1, keys: 1 }, { atLeast: 3 }),
  method: calls('`@Cacheable`, near hit', { tier: 'memory', atOnce: 1, keys: 1, via: 'method' }),
  redis: calls('`getOrLoad`, Redis hit, 64 at once over 1,000 keys', {
    tier: 'redis',
    atOnce: 64,
    keys: 1000,
  }),
  fetch: calls('`getOrLoad`, Redis hit on a value that this process does not hold', {
    tier: 'redis',
    atOnce: 64,
    keys: 1000,
    forgetful: true,
  }),
  miss: calls('`getOrLoad`, miss, 64 at once', { tier: 'redis', atOnce: 64, keys: 0 }),
  invalidate: calls('`invalidate`, 64 at once, beside a plain delete', {
    tier: 'redis',
    atOnce: 64,
    keys: 1000,
    removing: true,
  }),
  batch: batches({ size: 100, isCold: true }),
  'batch-hits': batches({ size: 100, isCold: false }),
};

function calls(title: string, workload: Workload, lead?: Target): Row {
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

function batches(workload: Omit<BatchSetup, 'contender'>): Row {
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
      return { series, ratios: [...leadOverPeers(series, TIME, peers), byHand] };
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

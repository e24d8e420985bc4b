import { median } from 'd3-array';
import type { Pod } from '../../harness/pod.js';
import { sendTraffic } from '../../harness/traffic.js';
import { type Bench, type Row, SMALL_SCALE, type Turn } from '../bench.js';
import type { BareSetup } from '../contenders/bare-server.js';
import type { AppSetup } from '../contenders/nest-app.js';
import type { PeerSetup } from '../contenders/peer-server.js';
import { leadOverPeers, ratio, type Sample, type Target } from '../findings.js';
import { OURS, type Peer, PEERS, type Tier } from '../names.js';
import { getJson, type Headers } from '../raw-get.js';
import { assertSameAnswers } from '../same-answers.js';
import { CPU, saturate, type Traffic } from '../wrk.js';

/** The same requests to our cache, to its peers and, for a single path, to the limit. */
interface Race {
  readonly title: string;
  readonly traffic: (service: Pod, bench: Bench) => Traffic | Promise<Traffic>;
  readonly peers?: readonly Peer[];
  readonly tier?: Tier;
  /** The peers' app, if not a plain one on Fastify. On Express, ours runs in it too. */
  readonly app?: Partial<Omit<AppSetup, 'origin' | 'compresses'>>;
  /** Default: as hard as each server can take. */
  readonly send?: typeof saturate;
  /** For the best peer's CPU over ours. */
  readonly lead?: Target;
}

const LIMIT = 'the limit';
/** For a route with no target of its own. */
const TWICE: Target = { atLeast: 2 };

/** Requests a second. */
const POD_RATE = 200;
/** CPU time is counted in steps of 10 ms, so a turn at that rate must be longer. */
const STEADY_TURNS = 3;

const HOT = { paths: ['/trending'] } as const satisfies Traffic;
const HOT_GZIP: Traffic = { ...HOT, headers: { 'accept-encoding': 'gzip' } };

const BROWSER: Headers = {
  accept: 'application/json, text/plain, */*',
  'accept-encoding': 'gzip, deflate, br, zstd',
  'accept-language': 'en-GB,en;q=0.9,de;q=0.8',
  cookie: `session=${'5f3a9c1e'.repeat(8)}; consent=essential; basket=3`,
  referer: 'https://shop.example/',
  'sec-ch-ua': '"Chromium";v="140", "Not=A?Brand";v="24"',
  'sec-ch-ua-mobile': '?0',
  'sec-ch-ua-platform': '"Linux"',
  'sec-fetch-dest': 'empty',
  'sec-fetch-mode': 'cors',
  'sec-fetch-site': 'same-origin',
  'user-agent':
    'Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36',
};

/** Clients ask for compression, so those rows come first. Small records have no target. */
export const HTTP_ROWS: Record<string, Row> = {
  browser: race({
    title: "`/trending` with a browser's headers",
    traffic: () => ({ ...HOT, headers: BROWSER }),
    lead: TWICE,
  }),
  gzip: race({ title: '`/trending` with gzip', traffic: () => HOT_GZIP, lead: { atLeast: 5 } }),
  'express-gzip': race({
    title: 'the body of `/trending` on Express, with gzip',
    traffic: () => HOT_GZIP,
    app: { platform: 'express' },
    lead: { atLeast: 2.5 },
  }),
  hot: race({ title: '`/trending` uncompressed', traffic: () => HOT, lead: TWICE }),
  hundred: race({ title: 'the same with 100 rows', traffic: hundredRows, lead: { atLeast: 4 } }),
  express: race({
    title: 'on Express, uncompressed',
    traffic: () => HOT,
    app: { platform: 'express' },
    lead: TWICE,
  }),
  'express-large': race({
    title: 'on Express with ten times the body',
    traffic: () => HOT,
    app: { platform: 'express', copies: 10 },
    lead: TWICE,
  }),
  'express-dto': race({
    title: 'on Express with a class-validator DTO, a global guard and an envelope interceptor',
    traffic: () => ({ paths: ['/trending?window=7d&limit=20'] }),
    app: { platform: 'express', hasPipeline: true },
    lead: { atLeast: 1 },
  }),
  steady: race({
    title: `\`/trending\` at ${POD_RATE} requests a second, with each process's background work`,
    traffic: () => HOT,
    send: sendSteadily,
  }),
  listing: race({
    title: 'strict `/listings/:id` from Redis, over 10,000 ids',
    traffic: everyRecordOf('listings'),
    peers: ['nest-cache-manager'],
    tier: 'redis',
  }),
  seller: race({
    title: '`/sellers/:id` from memory, over every seller',
    traffic: everyRecordOf('sellers'),
  }),
};

function race(spec: Race): Row {
  const { title, tier = 'memory', send = saturate } = spec;
  return {
    title,
    scale: SMALL_SCALE,
    async measure(bench) {
      const service = await bench.startService();
      const traffic = await spec.traffic(service, bench);
      const { paths, headers = {} } = traffic;
      const peers = bench.chosen(spec.peers ?? PEERS);
      const app: AppSetup = {
        platform: 'fastify',
        origin: service.url,
        compresses: 'accept-encoding' in headers,
        ...spec.app,
      };
      const isExpress = app.platform === 'express';

      const pods: Record<string, Pod> = {
        [OURS]: isExpress ? await bench.startOurs('cached-server', app) : service,
      };
      for (const peer of peers) {
        const setup: PeerSetup = { ...app, peer, tier };
        pods[peer] = await bench.startPeer('peer-server', setup);
      }
      await assertSameAnswers(pods, traffic);
      if (isExpress) {
        pods[LIMIT] = await bench.startPeer('empty-server', app);
      } else if (paths.length === 1) {
        const setup: BareSetup = { url: service.url + paths[0], headers };
        pods[LIMIT] = await bench.startPeer('bare-server', setup);
      }

      const turns = Object.entries(pods).map(([name, pod]): [string, Turn] => [
        name,
        (seconds) => send(pod, traffic, seconds),
      ]);
      const series = await bench.alternate(Object.fromEntries(turns));
      const ratios = leadOverPeers(series, CPU, peers, spec.lead);
      if (LIMIT in series) ratios.push(ratio(series, CPU, [LIMIT, OURS]));
      return { series, ratios };
    },
  };
}

const warmed = new WeakSet<Pod>();

async function sendSteadily(pod: Pod, traffic: Traffic, seconds: number): Promise<Sample> {
  // At this rate V8 would take minutes to compile what a pod that has been up for a while runs.
  if (!warmed.has(pod)) {
    warmed.add(pod);
    return saturate(pod, traffic, seconds);
  }
  const before = await pod.usage();
  const { samples } = await sendTraffic({
    urls: [pod.url],
    rate: POD_RATE,
    durationMs: seconds * STEADY_TURNS * 1000,
    path: (index) => traffic.paths[index % traffic.paths.length]!,
  });
  const after = await pod.usage();
  const failed = samples.find(({ status }) => status !== 200);
  if (failed) throw new Error(`${failed.path} failed: ${failed.error ?? failed.status}`);
  return {
    [CPU]: ((after.cpuMs - before.cpuMs) * 1000) / samples.length,
    'median ms': median(samples, ({ latencyMs, lateMs }) => latencyMs - lateMs)!,
  };
}

async function hundredRows(service: Pod): Promise<Traffic> {
  const path = '/trending?limit=100';
  const { categories } = await getJson<{ categories: unknown[] }>(service.url + path);
  if (categories.length !== 100) throw new Error(`${path} has ${categories.length} rows`);
  return { paths: [path] };
}

function everyRecordOf(table: 'listings' | 'sellers'): Race['traffic'] {
  return async (_service, { stack }) => {
    const { rows } = await stack.sql.query<{ id: string }>(
      `SELECT id FROM ${table} ORDER BY random()`,
    );
    return { paths: rows.map(({ id }) => `/${table}/${id}`) };
  };
}

import type { Pod } from '../../harness/pod.js';
import { type Bench, type Row, SMALL_SCALE, type Turn } from '../bench.js';
import type { BareSetup } from '../contenders/bare-server.js';
import type { PeerSetup } from '../contenders/peer-server.js';
import { leadOverPeers, ratio, type Target } from '../findings.js';
import { OURS, type Peer, PEERS, type Tier } from '../names.js';
import { getJson, type Headers, rawGet } from '../raw-get.js';
import { assertSameAnswers } from '../same-answers.js';
import { CPU, saturate, type Traffic } from '../wrk.js';

/** The same requests to the service, to its peers and, for a single path, to the limit. */
interface Race {
  readonly title: string;
  readonly traffic: (service: Pod, bench: Bench) => Traffic | Promise<Traffic>;
  readonly peers?: readonly Peer[];
  readonly tier?: Tier;
  readonly guarded?: boolean;
  readonly corsOrigin?: string;
  /** The peers cache the finished JSON, and not the object. */
  readonly asText?: boolean;
  /** For the best peer's CPU over ours. */
  readonly lead?: Target;
  /** For the limit's CPU over ours. */
  readonly ofLimit?: Target;
}

const LIMIT = 'node:http';
/** For a route with no target of its own. */
const TWICE: Target = { atLeast: 2 };

export const HOT = { paths: ['/trending'] } as const satisfies Traffic;

const SHOP = 'https://shop.example';
const BROWSER: Headers = {
  accept: 'application/json, text/plain, */*',
  'accept-encoding': 'gzip, deflate, br, zstd',
  'accept-language': 'en-GB,en;q=0.9,de;q=0.8',
  cookie: `session=${'5f3a9c1e'.repeat(8)}; consent=essential; basket=3`,
  referer: `${SHOP}/`,
  'sec-ch-ua': '"Chromium";v="140", "Not=A?Brand";v="24"',
  'sec-ch-ua-mobile': '?0',
  'sec-ch-ua-platform': '"Linux"',
  'sec-fetch-dest': 'empty',
  'sec-fetch-mode': 'cors',
  'sec-fetch-site': 'same-origin',
  'user-agent':
    'Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36',
};

export const HTTP_ROWS: Record<string, Row> = {
  hot: race({
    title: '`/trending`, 20 rows',
    traffic: () => HOT,
    lead: { atLeast: 2, aim: 2.5 },
    ofLimit: { atLeast: 0.75 },
  }),
  gzip: race({
    title: '`/trending` with gzip',
    traffic: () => ({ ...HOT, headers: { 'accept-encoding': 'gzip' } }),
    lead: { atLeast: 4 },
  }),
  hundred: race({ title: '`/trending`, 100 rows', traffic: hundredRows, lead: { atLeast: 4 } }),
  guarded: race({
    title: '`/trending` behind a guard',
    traffic: () => HOT,
    guarded: true,
    lead: { atLeast: 1.8 },
  }),
  browser: race({
    title: "`/trending` with a browser's headers",
    traffic: () => ({ ...HOT, headers: BROWSER }),
    lead: TWICE,
  }),
  cors: race({
    title: '`/trending` with CORS on',
    traffic: () => ({ ...HOT, headers: { origin: SHOP } }),
    corsOrigin: SHOP,
    lead: TWICE,
  }),
  alone: race({
    title: '`/trending` on one connection',
    traffic: () => ({ ...HOT, connections: 1 }),
    lead: TWICE,
  }),
  text: race({
    title: '`/trending`, beside peers that cache its JSON',
    traffic: () => HOT,
    asText: true,
  }),
  unchanged: race({ title: '`/trending` answered with 304', traffic: revalidation, peers: [] }),
  listing: race({
    title: 'strict `/listings/:id` from Redis, over 10,000 ids',
    traffic: everyRecordOf('listings'),
    peers: ['nest-cache-manager'],
    tier: 'redis',
    lead: { atLeast: 2 },
  }),
  seller: race({
    title: '`/sellers/:id` from memory, over every seller',
    traffic: everyRecordOf('sellers'),
    lead: TWICE,
  }),
  categories: race({
    title: '`/categories`',
    traffic: () => ({ paths: ['/categories'] }),
    lead: TWICE,
  }),
};

function race(spec: Race): Row {
  const { title, corsOrigin, tier = 'memory', guarded = false, asText = false } = spec;
  return {
    title,
    scale: SMALL_SCALE,
    async measure(bench) {
      const service = await bench.startService({ guarded, corsOrigin });
      const traffic = await spec.traffic(service, bench);
      const { paths, headers = {} } = traffic;
      const peers = bench.chosen(spec.peers ?? PEERS);

      const pods: Record<string, Pod> = { [OURS]: service };
      for (const peer of peers) {
        const compresses = 'accept-encoding' in headers;
        const setup: PeerSetup = {
          peer,
          tier,
          guarded,
          compresses,
          asText,
          corsOrigin,
          origin: service.url,
        };
        pods[peer] = await bench.startPeer('peer-server', setup);
      }
      if (paths.length === 1) {
        const setup: BareSetup = { url: service.url + paths[0], headers };
        pods[LIMIT] = await bench.startPeer('bare-server', setup);
      }
      await assertSameAnswers(pods, traffic);

      const turns = Object.entries(pods).map(([name, pod]): [string, Turn] => [
        name,
        (seconds) => saturate(pod, traffic, seconds),
      ]);
      const series = await bench.alternate(Object.fromEntries(turns));
      // A rebuild changes the ETag, and the turns after it would have timed whole bodies.
      if ('if-none-match' in headers) await assertSameAnswers(pods, traffic);
      const ratios = leadOverPeers(series, CPU, peers, spec.lead);
      if (LIMIT in series) ratios.push(ratio(series, CPU, [LIMIT, OURS], spec.ofLimit));
      return { series, ratios };
    },
  };
}

async function hundredRows(service: Pod): Promise<Traffic> {
  const path = '/trending?limit=100';
  const { categories } = await getJson<{ categories: unknown[] }>(service.url + path);
  if (categories.length !== 100) throw new Error(`${path} has ${categories.length} rows`);
  return { paths: [path] };
}

async function revalidation(service: Pod): Promise<Traffic> {
  const url = service.url + HOT.paths[0];
  const headers = { 'if-none-match': (await rawGet(url)).headers.etag! };
  if ((await rawGet(url, headers)).status !== 304) throw new Error('Its own ETag gave no 304');
  return { ...HOT, headers };
}

function everyRecordOf(table: 'listings' | 'sellers'): Race['traffic'] {
  return async (_service, { stack }) => {
    const { rows } = await stack.sql.query<{ id: string }>(
      `SELECT id FROM ${table} ORDER BY random()`,
    );
    return { paths: rows.map(({ id }) => `/${table}/${id}`) };
  };
}

import { range } from 'd3-array';
import type { Pod } from '../../harness/pod.js';
import type { HomeBlock } from '../../history/shop.js';
import { type Bench, type Row, SMALL_SCALE, type Turn } from '../bench.js';
import type { AppSetup } from '../contenders/nest-app.js';
import { leadOverPeers, type Measurement, ratio } from '../findings.js';
import { OURS } from '../names.js';
import { getJson } from '../raw-get.js';
import { assertSameAnswers } from '../same-answers.js';
import { CPU, saturate, type Traffic } from '../wrk.js';

/** The only peer that has an `mget`. */
const PEER = 'cache-manager';
const APART = 'separate requests';

export const HOME_ROWS: Record<string, Row> = {
  home: block(8, 4),
  'home-large': block(20, 12),
  'home-gzip': compressed('`/home` with gzip', async () => ['/home']),
  'home-large-gzip': compressed('`/home`, 20 categories of 12 listings, with gzip', async () => [
    '/home?categories=20&listings=12',
  ]),
  'shelf-gzip': compressed('`/shelves/:category` with gzip, over every category', everyShelf),
  ids: prices(50),
};

function block(categories: number, listings: number): Row {
  return {
    title: `\`/home\`, ${categories} categories of ${listings} listings`,
    scale: SMALL_SCALE,
    async measure(bench) {
      const pod = await bench.startService();
      const home = `/home?categories=${categories}&listings=${listings}`;
      const shown = (await getJson<HomeBlock>(pod.url + home)).categories;
      // The requests that give a client the same block: a ranking, one for each category, the prices.
      const paths = [
        `/trending?limit=${categories}`,
        ...shown.map(({ slug }) => `/trending/${slug}?limit=${listings}`),
        ...shown.flatMap((category) => category.listings.map(({ id }) => `/listings/${id}`)),
      ];
      if (paths.length < categories * listings) throw new Error(`${home} is far from full`);
      const apart: Turn = async (seconds) => {
        const sample = await saturate(pod, { paths }, seconds);
        return { ...sample, [CPU]: sample[CPU]! * paths.length };
      };
      const { series, ratios } = await raceMget(bench, pod, { paths: [home] }, { [APART]: apart });
      return { series, ratios: [...ratios, ratio(series, CPU, [APART, OURS], { atLeast: 5 })] };
    },
  };
}

function compressed(title: string, pathsOf: (bench: Bench) => Promise<string[]>): Row {
  return {
    title,
    scale: SMALL_SCALE,
    async measure(bench) {
      const traffic = { paths: await pathsOf(bench), headers: { 'accept-encoding': 'gzip' } };
      return raceMget(bench, await bench.startService(), traffic);
    },
  };
}

async function everyShelf({ stack }: Bench): Promise<string[]> {
  const { rows } = await stack.sql.query<{ slug: string }>(
    'SELECT slug FROM categories WHERE trending',
  );
  return rows.map(({ slug }) => `/shelves/${slug}`);
}

function prices(count: number): Row {
  return {
    title: `\`/listings?ids=\`, ${count} at a time of 10,000`,
    scale: SMALL_SCALE,
    async measure(bench) {
      const { rows } = await bench.stack.sql.query<{ id: string }>(
        'SELECT id FROM listings ORDER BY random()',
      );
      const ids = rows.map(({ id }) => id);
      const lists = range(0, ids.length, count).map((at) => ids.slice(at, at + count));
      const paths = lists.map((list) => `/listings?ids=${list.join()}`);
      return raceMget(bench, await bench.startService(), { paths });
    },
  };
}

async function raceMget(
  bench: Bench,
  service: Pod,
  traffic: Traffic,
  others: Record<string, Turn> = {},
): Promise<Measurement> {
  const compresses = traffic.headers !== undefined;
  const setup: AppSetup = { platform: 'fastify', origin: service.url, compresses };
  const peer = await bench.startPeer('mget-server', setup);
  await assertSameAnswers({ [OURS]: service, [PEER]: peer }, traffic);
  const series = await bench.alternate({
    [OURS]: (seconds) => saturate(service, traffic, seconds),
    [PEER]: (seconds) => saturate(peer, traffic, seconds),
    ...others,
  });
  return { series, ratios: leadOverPeers(series, CPU, [PEER], { atLeast: compresses ? 3 : 2 }) };
}

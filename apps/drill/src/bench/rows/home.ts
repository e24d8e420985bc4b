import { range } from 'd3-array';
import type { Pod } from '../../harness/pod.js';
import { type Bench, type Row, SMALL_SCALE } from '../bench.js';
import type { AppSetup } from '../contenders/nest-app.js';
import { leadOverPeers, type Measurement } from '../findings.js';
import { OURS } from '../names.js';
import { assertSameAnswers } from '../same-answers.js';
import { CPU, saturate, type Traffic } from '../wrk.js';

/** The only peer that has an `mget`. */
const PEER = 'cache-manager';

export const HOME_ROWS: Record<string, Row> = {
  home: compressed('`/home` with gzip', async () => ['/home']),
  'home-large': compressed('`/home`, 20 categories of 12 listings, with gzip', async () => [
    '/home?categories=20&listings=12',
  ]),
  shelf: compressed('`/shelves/:category` with gzip, over every category', shelves('', 1000)),
  'shelf-full': compressed('the same for the 10 largest categories', shelves('', 10)),
  'shelf-large': compressed('those with 100 listings', shelves('?listings=100&window=30d', 10)),
  ids: prices(50),
};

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

/** Of the categories with the most listings. On this little data, most others have only a few. */
function shelves(query: string, most: number): (bench: Bench) => Promise<string[]> {
  return async ({ stack }) => {
    const { rows } = await stack.sql.query<{ slug: string }>(
      `SELECT slug FROM categories JOIN listings ON category = slug WHERE categories.trending
       GROUP BY slug ORDER BY count(*) DESC, slug LIMIT $1`,
      [most],
    );
    return rows.map(({ slug }) => `/shelves/${slug}${query}`);
  };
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

async function raceMget(bench: Bench, service: Pod, traffic: Traffic): Promise<Measurement> {
  const compresses = traffic.headers !== undefined;
  const setup: AppSetup = { platform: 'fastify', origin: service.url, compresses };
  const peer = await bench.startPeer('mget-server', setup);
  await assertSameAnswers({ [OURS]: service, [PEER]: peer }, traffic);
  const series = await bench.alternate({
    [OURS]: (seconds) => saturate(service, traffic, seconds),
    [PEER]: (seconds) => saturate(peer, traffic, seconds),
  });
  return { series, ratios: leadOverPeers(series, CPU, [PEER], compresses ? { atLeast: 3 } : {}) };
}

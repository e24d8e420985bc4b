import type { HomeBlock } from '../../history/shop.js';
import { type Row, SMALL_SCALE, type Turn } from '../bench.js';
import { ratio } from '../findings.js';
import { getJson } from '../raw-get.js';
import { CPU, saturate } from '../wrk.js';

const PER_PAGE = 'µs of CPU a page';

export const HOME_ROWS: Record<string, Row> = {
  home: block(8, 4),
  'home-large': block(20, 12),
};

/** Beside it, the requests that give a client the same block: a ranking, one for each category, and the prices. */
function block(categories: number, listings: number): Row {
  return {
    title: `\`/home\`, ${categories} categories of ${listings} listings, beside a request for each`,
    scale: SMALL_SCALE,
    async measure(bench) {
      const pod = await bench.startService();
      const home = `/home?categories=${categories}&listings=${listings}`;
      const shown = (await getJson<HomeBlock>(pod.url + home)).categories;
      const apart = [
        `/trending?limit=${categories}`,
        ...shown.map(({ slug }) => `/trending/${slug}?limit=${listings}`),
        ...shown.flatMap((category) => category.listings.map(({ id }) => `/listings/${id}`)),
      ];
      if (apart.length < categories * listings) throw new Error(`${home} is far from full`);
      const page =
        (paths: string[]): Turn =>
        async (seconds) => {
          const sample = await saturate(pod, { paths }, seconds);
          return { ...sample, [PER_PAGE]: sample[CPU]! * paths.length };
        };
      const series = await bench.alternate({ home: page([home]), apart: page(apart) });
      return { series, ratios: [ratio(series, PER_PAGE, ['apart', 'home'], { atLeast: 5 })] };
    },
  };
}

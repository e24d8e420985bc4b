import { startRedis, waitUntil } from '#local-stack';
import { useFleet, type Fleet } from '../testing/fleet.js';
import { Gate } from '../testing/gate.js';
import { Source } from '../testing/source.js';
import { defineCache } from './definition.js';

const options = { key: (id: string) => [id], fresh: '10m' } as const;
const item = defineCache({ name: 'item', ...options });
const row = defineCache({ name: 'row', ...options, tags: () => ['shop'] });
const page = defineCache({ name: 'page', ...options, tags: () => ['shop'] });
let fleet: Fleet;
useFleet(startRedis, (made) => (fleet = made));

test.each([
  ['one definition', item, item],
  ['a tag', page, row],
  ['nothing that they have in common', item, row],
])(
  'a loader never stores again a copy that went by the same change to %s',
  async (_, outer, inner) => {
    const [reader, writer] = await fleet.start(2);
    const source = new Source();
    const readInner = () => reader.cache.getOrLoad(inner, 'inner', source.load);
    await readInner();
    reader.faults.deaf = true;
    source.value = 'v2';
    await (inner.tags ? writer.cache.invalidateTag('shop') : writer.cache.invalidateAll(outer));
    expect(await readInner()).toBe('v1'); // Its copy is trusted for another half second.
    expect(await reader.cache.getOrLoad(outer, 'outer', readInner)).toBe('v2');
  },
);

describe('a page that shows a price, which may be stale', () => {
  const lasting = { fresh: '10m', staleUntil: '1h' } as const;
  const price = defineCache({ name: 'price', ...lasting });
  const stalePage = defineCache({ name: 'stale-page', ...lasting });
  const strictPage = defineCache({ name: 'strict-page', fresh: '10m' });

  async function start() {
    const [{ cache, ...pod }] = await fleet.start(1);
    const source = new Source();
    const readPrice = () => cache.getOrLoad(price, undefined, source.load);
    const read = async (definition: typeof stalePage) => {
      const { value, cacheStatus } = await cache.getOrLoadWithStatus(
        definition,
        undefined,
        readPrice,
      );
      return `${String(value)} ${/miss|stale|hit(?!.*stale)/.exec(cacheStatus)![0]}`;
    };
    await readPrice();
    source.value = 'v2';
    return { ...pod, cache, source, read };
  }

  test('is rebuilt from the fresh price, after both have been expired', async () => {
    const { cache, source, read, ...pod } = await start();
    await read(stalePage);
    await cache.expire(price, undefined);
    await cache.expire(stalePage, undefined);
    const gate = source.pauseNext();
    expect(await read(stalePage)).toBe('v1 stale');
    await gate.reached;
    expect(await read(stalePage)).toBe('v1 stale');
    gate.open();
    await waitUntil(() => pod.rebuilds().length === 4, 'both rebuilds');
    expect(await read(stalePage)).toBe('v2 hit');
  });

  test.each([
    [stalePage, 'v1 stale'],
    [strictPage, 'v1 miss'],
  ])('is answered while the price cannot be loaded, but never as fresh', async (page, again) => {
    const { cache, source, read } = await start();
    await cache.expire(price, undefined);
    source.error = new Error('down');
    expect([await read(page), await read(page)]).toEqual(['v1 miss', again]);
    await fleet.settle();
    source.error = undefined;
    await fleet.elapse(3000);
    await waitUntil(
      async () => (await fleet.elapse(1000), await read(page)) === 'v2 hit',
      'the fresh page',
    );
  });

  test('holds its own changes after a refresh, while the price cannot be loaded', async () => {
    const { cache, source } = await start();
    const load = (title: string) => async () => [
      title,
      await cache.getOrLoad(price, undefined, source.load),
    ];
    await cache.getOrLoad(stalePage, undefined, load('old'));
    await cache.expire(price, undefined);
    source.error = new Error('down');
    const refreshed = cache.refresh(stalePage, undefined, load('new')).then(() => true);
    await waitUntil(() => Promise.race([refreshed, fleet.elapse(250)]), 'the refresh');
    expect(await cache.get(stalePage, undefined)).toEqual(['new', 'v1']);
  });

  test('is not stored as fresh from a copy that Redis has not confirmed', async () => {
    const { cache, faults, source, read } = await start();
    const gate = new Gate();
    const first = cache.getOrLoad(stalePage, undefined, async () => {
      await gate.pass();
      faults.down = true;
      return cache.getOrLoad(price, undefined, source.load).finally(() => (faults.down = false));
    });
    await gate.reached;
    gate.open();
    expect([await first, await read(stalePage)]).toEqual(['v1', 'v1 stale']);
  });
});

test('a loader whose arguments have been turned to another key answers its own caller only', async () => {
  const paged = defineCache<{ page: number }>({
    name: 'paged',
    key: ({ page }) => [page],
    fresh: '1m',
  });
  const [{ cache }] = await fleet.start(1);
  const read = (filter: { page: number }) => cache.getOrLoad(paged, filter, () => filter.page);
  const filter = { page: 1 };
  const [first, second] = [read(filter), read({ page: 1 })];
  filter.page++;
  expect([await first, await second, await read({ page: 1 })]).toEqual([2, 1, 1]);
});

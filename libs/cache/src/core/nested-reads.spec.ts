import { startRedis } from '#local-stack';
import { useFleet, type Fleet } from '../testing/fleet.js';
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
])(
  'a loader never stores again a copy that went by the same change to %s',
  async (_, outer, inner) => {
    const [reader, writer] = await fleet.start(2);
    const source = new Source();
    const readInner = () => reader.cache.getOrLoad(inner, 'inner', source.load);
    await readInner();
    reader.faults.deaf = true;
    source.value = 'v2';
    await (outer.tags ? writer.cache.invalidateTag('shop') : writer.cache.invalidateAll(outer));
    expect(await readInner()).toBe('v1'); // Its copy is trusted for another half second.
    expect(await reader.cache.getOrLoad(outer, 'outer', readInner)).toBe('v2');
  },
);

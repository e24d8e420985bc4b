import { createCache } from '../create-cache.js';
import { defineCache } from './definition.js';

test.each([
  [{ name: 'a:b' }, 'a name is a letter'],
  [{ version: 1.5 }, 'version must be a whole number'],
  [{ fresh: 600 }, 'fresh must be a duration such as "500ms" or "10m", not 600'],
  [{ fresh: '600' }, 'fresh must be a duration'],
  [{ fresh: '-1s' }, 'fresh must be a duration'],
  [{ loadTimeout: 'soon' }, 'loadTimeout must be a duration'],
  [{ staleUntil: '30s' }, 'cannot be shorter than fresh'],
])('%j is refused', (options, message) => {
  expect(() => defineCache({ name: 'a', fresh: '1m', ...(options as object) })).toThrow(message);
});

test('two definitions cannot share a name', async () => {
  const cache = createCache({ redis: 'redis://127.0.0.1' });
  cache.reader(defineCache({ name: 'twin', fresh: '1m' }));
  expect(() => cache.reader(defineCache({ name: 'twin', fresh: '1m' }))).toThrow('Rename one');
  await cache.close();
});

test.each([{ maxLoads: 0 }, { maxLoads: NaN }, { maxQueuedLoads: -1 }])(
  '%j is refused',
  (limits) => {
    expect(() => createCache({ redis: false, ...limits })).toThrow('must be a number');
  },
);

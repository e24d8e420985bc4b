import { inspect } from 'node:util';
import fc from 'fast-check';
import { EACH_ADAPTER } from '../../testing/differential.js';
import { useNestApps } from '../../testing/nest-app.js';
import { randomShop, shopShape } from '../../testing/random-shop.js';

const SEED = Number(process.env.SEQUENCE_SEED ?? 23);
const SHOPS = 24;

const id = fc.constantFrom('1', '2');
const from = fc.constantFrom('admin', 'user');
const name = fc.constantFrom('old', 'new', 'refused');
const tenant = fc.constantFrom('a', 'b');
const lang = fc.constantFrom('de', 'fr');
const query = fc.record(
  { lang, limit: fc.constantFrom('1', '2'), utm_source: fc.constantFrom('x', 'y') },
  { requiredKeys: [] },
);
const stepOf = (kind: keyof typeof STEPS, fields: object, weight = 1) => ({
  weight,
  arbitrary: fc.record({ kind: fc.constant(kind), pod: fc.nat(1), ...fields }),
});

const seen = ({ status, text, headers }: any) => [status, text, headers['content-type']];
const outcome = (call: Promise<unknown>) =>
  call.then(
    (value) => inspect(value, { depth: null, showHidden: true }),
    (error: Error) => `${error.name}: ${error.message}`,
  );

/** Each gives all that its caller can see. */
const STEPS = {
  get: ({ http }: any, { id, query, from }: any) =>
    http.get(`/rows/${id}`).query(query).set({ from }).then(seen),
  head: ({ http }: any, { id, from }: any) => http.head(`/rows/${id}`).set({ from }).then(seen),
  page: ({ http }: any, { id, from }: any) => http.get(`/pages/${id}`).set({ from }).then(seen),
  put: ({ http }: any, { id, name, from }: any) =>
    http.put(`/rows/${id}`).set({ from }).send({ name }).then(seen),
  find: ({ rows }: any, { args }: any) => outcome(rows.find({ ...args })),
  rename: ({ rows }: any, { id, name }: any) => outcome(rows.rename(id, name)),
  leaf({ rows }: any) {
    const calls = [];
    for (const filter = { page: 1 }; filter.page < 3; filter.page++) calls.push(rows.list(filter));
    return outcome(Promise.all(calls));
  },
};

const step = fc.oneof(
  stepOf('get', { id, query, from }, 5),
  stepOf('get', { id, from }, 3),
  stepOf('head', { id, from }),
  stepOf('page', { id, from }, 2),
  stepOf('put', { id, name, from }),
  stepOf('rename', { id, name, tenant }),
  stepOf('leaf', { tenant }),
  stepOf(
    'find',
    {
      tenant,
      args: fc.record({ id: fc.constantFrom('1', 1, '2'), lang }, { requiredKeys: ['id'] }),
    },
    4,
  ),
);
const scenes = fc.sample(fc.tuple(shopShape, fc.array(step, { minLength: 40, maxLength: 40 })), {
  seed: SEED,
  numRuns: SHOPS,
});
const apps = useNestApps();

describe.each(EACH_ADAPTER)(
  'on %s, two apps with one Redis answer as one with no cache',
  (adapter) => {
    test.each(scenes)('%j', async (shape, steps) => {
      const [plain, cached] = [randomShop(shape, false), randomShop(shape, true)];
      const start = (shop: typeof plain) => apps.start({ adapter, ...shop.options() });
      const [oracle, ...pods] = [await start(plain), await start(cached), await start(cached)];

      for (const [at, step] of (steps as any[]).entries()) {
        const take = async ({ app, http }: typeof oracle, shop: typeof plain) => {
          const rows = await shop.rowsOf(app, step.tenant);
          return { at, step, seen: await STEPS[step.kind as 'get']({ http, rows }, step) };
        };
        expect(await take(pods[step.pod]!, cached)).toEqual(await take(oracle, plain));
      }
      // The answers would also be the same if nothing were cached.
      const reads = pods.flatMap(({ cache }) => cache.admin().map((each) => each.report().reads));
      expect(reads.some(({ redis }) => redis > 0)).toBe(true);
    });
  },
);

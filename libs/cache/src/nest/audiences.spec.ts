import { Controller, Get, Param, Req } from '@nestjs/common';
import { defineCache } from '../core/definition.js';
import { times } from '../testing/fleet.js';
import { ADAPTERS, useNestApps } from '../testing/nest-app.js';
import { Cached } from './decorators.js';

const basket = defineCache<{ id: string }>({
  name: 'basket',
  key: ({ id }) => [id],
  tags: (_, audience) => [`user:${(audience as string[])[0]}`],
  fresh: '10m',
  staleUntil: '1h',
});
const anything = defineCache({ name: 'anything', fresh: '1m' });
let version: number;

@Controller()
class Baskets {
  @Get(':id')
  @Cached(basket, { audience: ({ headers }: any) => [headers['x-user'], headers['x-locale']] })
  find(@Param('id') id: string, @Req() { headers }: any) {
    return [id, headers['x-user'], headers['x-locale'], version].join();
  }
}

const apps = useNestApps();
beforeEach(() => void (version = 1));

const SETUPS = (Object.keys(ADAPTERS) as (keyof typeof ADAPTERS)[]).flatMap((adapter) => [
  { adapter, store: 'Redis', cache: {} },
  { adapter, store: 'no Redis', cache: { redis: false as const } },
]);

describe.each(SETUPS)('audiences, on $adapter with $store', ({ adapter, cache }) => {
  async function start() {
    const app = await apps.start({ adapter, cache, controllers: [Baskets] });
    const get = (user: string, locale = 'en', id = 'a') =>
      app.http.get(`/${id}`).set({ 'x-user': user, 'x-locale': locale });
    const text = async (...who: Parameters<typeof get>) => (await get(...who)).text;
    return { ...app, get, text };
  }

  test("users and locales on one URL never see each other's answer, cold or cached", async () => {
    const { text, get } = await start();
    const people = [
      ['u1', 'en'],
      ['u2', 'en'],
      ['u1', 'de'],
      ['u1:de', 'x'],
      ['u1', 'de:x'],
    ] as const;
    const everyone = times(4, () => people).flat();
    for (let round = 0; round < 2; round++, version++) {
      const answers = await Promise.all(everyone.map(([user, locale]) => text(user, locale)));
      expect(answers).toEqual(everyone.map(([user, locale]) => `a,${user},${locale},1`));
    }
    await get('u1').expect('cache-control', 'private, no-cache');
  });

  test.each([[undefined], [null], [''], [[]], [['u1', undefined]], [['', 'en']], [{}]])(
    'a request whose audience is %j runs uncached',
    async (named) => {
      let loads = 0;
      @Controller()
      class Nobody {
        @Get() @Cached(anything, { audience: () => named as any }) find() {
          return ++loads;
        }
      }
      const { http, uncached } = await apps.start({ adapter, cache, controllers: [Nobody] });
      for (const load of ['1', '2']) {
        await http.get('/').expect('cache-control', 'private, no-cache').expect(200, load);
      }
      expect(uncached).toEqual([expect.stringContaining('named nobody'), uncached[0]]);
    },
  );

  test("invalidating a key reaches each audience's entry, and a tag only its own", async () => {
    const { text, cache } = await start();
    const all = () => Promise.all([text('u1'), text('u2'), text('u1', 'en', 'b')]);
    await all();
    version = 2;
    await cache.invalidate(basket, { id: 'a' });
    expect(await all()).toEqual(['a,u1,en,2', 'a,u2,en,2', 'b,u1,en,1']);
    version = 3;
    await cache.invalidateTag('user:u1');
    expect(await all()).toEqual(['a,u1,en,3', 'a,u2,en,2', 'b,u1,en,3']);
  });
});

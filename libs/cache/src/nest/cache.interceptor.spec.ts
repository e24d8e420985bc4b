import { jest } from '@jest/globals';
import {
  Controller,
  Get,
  Injectable,
  Logger,
  Query,
  UseInterceptors,
  type ModuleMetadata,
} from '@nestjs/common';
import { APP_INTERCEPTOR, Reflector } from '@nestjs/core';
import { Test, type TestingModuleBuilder } from '@nestjs/testing';
import { Registry } from 'prom-client';
import request from 'supertest';
import { waitUntil } from '#local-stack';
import { defineCache } from '../core/definition.js';
import { EACH_ADAPTER } from '../testing/differential.js';
import { ADAPTERS, useNestApps } from '../testing/nest-app.js';
import { Source } from '../testing/source.js';
import { StampedeCacheInterceptor } from './cache.interceptor.js';
import { StampedeCacheModule } from './cache.module.js';
import { Cacheable, Cached, Loads } from './decorators.js';

const menu = defineCache<void, any>({ name: 'menu', fresh: '10m', staleUntil: '1h' });
const MENU = { dishes: ['soup', 'pie'], cost: 'secret' };
let source: Source;
let limitsSeen: unknown[];

@Controller()
class Cafe {
  @Get('menu')
  @Cached(menu, {
    audience: 'everyone',
    public: true,
    when: ({ headers }: any) => headers['x-preview'] === undefined,
    viewInputs: ['limit'],
    view: ({ dishes }: any, { limit = 2 }: any) => dishes.slice(0, limit),
  })
  menu(@Query('limit') limit?: string) {
    limitsSeen.push(limit);
    return source.load();
  }

  @Get('plain') plain() {
    return source.load();
  }
}

const apps = useNestApps();
beforeEach(() => void ([source, limitsSeen] = [new Source(MENU), []]));
afterEach(() => void jest.restoreAllMocks());

describe.each(EACH_ADAPTER)('on %s', (adapter) => {
  const start = (options = {}) => apps.start({ adapter, controllers: [Cafe], ...options });

  /** Asks a testing module for the menu twice, and gives each answer's `Cache-Status`. */
  async function askTwice(
    metadata: ModuleMetadata,
    change = (builder: TestingModuleBuilder) => builder,
  ) {
    const module = await change(
      Test.createTestingModule({ ...metadata, controllers: [Cafe] }),
    ).compile();
    const app = module.createNestApplication(ADAPTERS[adapter](), { logger: false });
    await app.listen(0, '127.0.0.1');
    const ask = async () =>
      request(await app.getUrl())
        .get('/menu?limit=1')
        .expect(200, ['soup']);
    const answers = [await ask(), await ask()];
    await app.close();
    return answers.map(({ headers }) => headers['cache-status']);
  }
  const caching = () => ({ imports: [StampedeCacheModule.forRoot({ redis: false })] });

  test('the interceptor does the caching', async () => {
    expect(await askTwice(caching())).toEqual([
      expect.stringMatching(/miss/),
      expect.stringMatching(/hit/),
    ]);
    expect([source.loads, limitsSeen]).toEqual([1, [undefined]]);
  });

  test('with it replaced nothing is cached, and the view is still applied', async () => {
    const passing = { intercept: (_: unknown, next: any) => next.handle() };
    const replace = (builder: TestingModuleBuilder) =>
      builder.overrideInterceptor(StampedeCacheInterceptor).useValue(passing);
    expect(await askTwice(caching(), replace)).toEqual([undefined, undefined]);
    expect(limitsSeen).toEqual([undefined, undefined]);
  });

  test('without the module the view is applied too, and the log says what is missing', async () => {
    const warn = jest.spyOn(Logger.prototype, 'warn');
    expect(await askTwice({})).toEqual([undefined, undefined]);
    expect(warn.mock.calls).toEqual([[expect.stringContaining('import StampedeCacheModule')]]);
  });

  test('applied twice it counts once, and it leaves other routes alone', async () => {
    const providers = [{ provide: APP_INTERCEPTOR, useClass: StampedeCacheInterceptor }];
    const { http, cache } = await start({ providers });
    await http.get('/menu');
    const stringify = jest.spyOn(JSON, 'stringify');
    await http.get('/menu').expect(200, '["soup","pie"]');
    expect(stringify.mock.calls.filter(([value]) => value?.[0] === 'soup')).toEqual([]);
    expect(cache.admin()[0]!.report().reads).toMatchObject({ miss: 1, near: 1 });
    expect((await http.get('/plain').expect(200, MENU)).headers).not.toHaveProperty('cache-status');
  });

  @Injectable()
  class ByTenant extends StampedeCacheInterceptor {
    protected override audienceOf({ headers }: any) {
      return headers.from;
    }
  }
  @Controller()
  class TenantCafe {
    @Get('menu')
    @UseInterceptors(ByTenant)
    @Cached(menu, { audience: 'everyone', public: true })
    menu() {
      return source.load();
    }
  }

  test.each([
    ['as a provider', { providers: [{ provide: APP_INTERCEPTOR, useClass: ByTenant }] }],
    [
      'by hand',
      { configure: (app: any) => app.useGlobalInterceptors(new ByTenant(new Reflector())) },
    ],
    ['on the route', { controllers: [TenantCafe] }],
  ])('a subclass that is applied %s may name the audience', async (_, options) => {
    const { http } = await start(options);
    for (const from of ['a', 'b', 'a']) {
      await http.get('/menu').set({ from }).expect('cache-control', 'private, no-cache');
    }
    expect(source.loads).toBe(2);
  });

  test('a request that `when` leaves out neither reads nor fills the cache', async () => {
    const { http, uncached } = await start();
    const preview = () => http.get('/menu?limit=1').set('x-preview', '1');
    await preview().expect('cache-status', 'StampedeCache; fwd=bypass').expect(200, ['soup']);
    await http.get('/menu').expect('cache-status', /miss/);
    source.value = { dishes: ['draft', 'pie'] };
    await preview().expect('cache-control', 'private, no-cache').expect(200, ['draft']);
    await http.get('/menu').expect(200, MENU.dishes);
    expect([uncached, new Set(limitsSeen)]).toEqual([[], new Set([undefined])]);
  });

  test('the audience may be a user that a later interceptor sets', async () => {
    const signIn = {
      intercept(context: any, next: any) {
        const [request] = context.getArgs();
        request.user = request.headers.from;
        return next.handle();
      },
    };
    let loads = 0;
    @Controller()
    class Own {
      @Get() @UseInterceptors(signIn) @Cached(menu, { audience: ({ user }: any) => user }) find() {
        return [++loads];
      }
    }
    const { http } = await start({ controllers: [Own] });
    for (const [from, load] of [
      ['a', 1],
      ['b', 2],
      ['a', 1],
    ] as const) {
      await http.get('/').set({ from }).expect(200, [load]);
    }
  });
});

test('a handler that a unit test calls has its view applied', async () => {
  expect(await new Cafe().menu('1')).toEqual(['soup']);
});

test('a value that cannot be kept is counted for each call, and logged once with its fix', async () => {
  class Dish {
    name = 'soup';
  }
  source.value = { dishes: [new Dish()] };
  const [registry, warn] = [new Registry(), jest.spyOn(Logger.prototype, 'warn')];
  const { http } = await apps.start({ controllers: [Cafe], cache: { metrics: { registry } } });
  for (let count = 0; count < 3; count++) await http.get('/menu').expect(200, [{ name: 'soup' }]);
  expect(source.loads).toBe(3);
  expect(await registry.metrics()).toContain('cache_uncached_calls_total{cache="menu"} 3');
  expect(warn.mock.calls).toEqual([
    [expect.stringMatching(/^Cafe\.menu is not cached: .*dishes\.0 .*classCodec\(\{ Dish \}\)/)],
  ]);
});

test('releases keep their own entries, and an invalidation reaches both', async () => {
  @Injectable()
  class Kitchen {
    @Cacheable(menu) find() {
      return source.load();
    }
  }
  const start = (release: string) =>
    apps.start({
      controllers: [Cafe],
      providers: [Kitchen],
      cache: { release, policies: { menu: { near: false } } },
    });
  const read = async ({ http, app }: Awaited<ReturnType<typeof start>>) =>
    [(await http.get('/menu')).body[0], ((await app.get(Kitchen).find()) as any).dishes[0]].join();
  const [old, twin, next] = [await start('a1'), await start('a1'), await start('b2')];
  await read(old);
  source.value = { dishes: ['stew'] };
  expect([await read(twin), await read(next)]).toEqual(['soup,soup', 'stew,stew']);
  source.value = { dishes: ['tart'] };
  await old.cache.invalidate(menu, undefined);
  expect([await read(twin), await read(next)]).toEqual(['tart,tart', 'tart,tart']);
});

test('with warmTimer off, the app ticks the warmer', async () => {
  const warmed = defineCache<void, any>({ name: 'warmed', fresh: '1m', warm: [undefined] });
  @Injectable()
  class Kitchen {
    @Loads(warmed) load() {
      return source.load();
    }
  }
  const setInterval = jest.spyOn(globalThis, 'setInterval');
  const { cache } = await apps.start({ providers: [Kitchen], cache: { warmTimer: false } });
  expect(setInterval.mock.calls.filter(([, ms]) => ms === 250)).toEqual([]);
  cache.warm();
  expect(await waitUntil(() => cache.peek(warmed, undefined), 'the load')).toHaveProperty(
    'value',
    MENU,
  );
});

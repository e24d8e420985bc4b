import { AsyncLocalStorage } from 'node:async_hooks';
import {
  Controller,
  DefaultValuePipe,
  Get,
  NotFoundException,
  Param,
  ParseArrayPipe,
  ParseIntPipe,
  ParseUUIDPipe,
  Query,
  UsePipes,
  ValidationPipe,
} from '@nestjs/common';
import { Type } from 'class-transformer';
import { IsInt, IsOptional, IsString, Min } from 'class-validator';
import fc from 'fast-check';
import { z } from 'zod';
import { defineCache } from '../../core/definition.js';
import { EACH_ADAPTER, useDifferential } from '../../testing/differential.js';
import { Cached } from '../decorators.js';

const keyedBy = (key: (input: any) => any[], name = 'item') =>
  defineCache<any, any>({ name, key, fresh: '10m' });
const byId = keyedBy(({ id }) => [id]);
const UUID = '3f2c1f0e-8f5b-4d0c-9b57-0d2f3a6c1e11';
const { apps, expectSame, expectUncached } = useDifferential();
const summary = (answers: { status: number; tier?: string }[]) =>
  answers.map(({ status, tier }) => tier ?? status);

class Page {
  @Type(() => Number) @IsInt() @Min(1) page = 1;
  @IsOptional() @IsString() locale?: string;
  get skip() {
    return (this.page - 1) * 10;
  }
}

describe.each(EACH_ADAPTER)('on %s', (adapter) => {
  test("Nest's own pipes work, with their own 400s", async () => {
    const build = (cached: any) => {
      @Controller()
      class Items {
        @Get('int/:id') @cached(byId) int(@Param('id', ParseIntPipe) id: number) {
          return { next: id + 1 };
        }
        @Get('uuid/:id') @cached(byId) uuid(@Param('id', ParseUUIDPipe) id: string) {
          return { id };
        }
        @Get('typed/:id') @cached(byId) typed(@Param('id') id: number) {
          return { next: id + 1 };
        }
        @Get('default')
        @cached(byId)
        withDefault(@Query('id', new DefaultValuePipe(7), ParseIntPipe) id: number) {
          return { id };
        }
        @Get('list') @cached(byId) list(@Query('id', ParseArrayPipe) ids: string[]) {
          return ids;
        }
      }
      return { controllers: [Items], pipes: [new ValidationPipe({ transform: true })] };
    };
    const good = [
      '/int/7',
      '/typed/7',
      `/uuid/${UUID}`,
      '/default',
      '/list?id=a,b',
      '/list?id=b,a',
    ];
    const answers = await expectSame(adapter, build, ...good, '/int/x', '/uuid/x', '/list');
    expect(summary(answers)).toEqual([...good.map(() => 'redis'), 400, 400, 400]);
  });

  test('a DTO works, is validated once, and parameters that it strips add no load', async () => {
    const counts = { loads: 0, validations: 0 };
    const counting = { transform: (value: unknown) => (counts.validations++, value) };
    @Controller()
    class Pages {
      @Get() @Cached(keyedBy(({ skip }) => [skip]), { audience: 'everyone' }) list(
        @Query() query: Page,
      ) {
        counts.loads++;
        return [query instanceof Page, query.page, query.skip];
      }
    }
    const pipes = [counting, new ValidationPipe({ transform: true, whitelist: true })];
    const { http } = await apps.start({ adapter, controllers: [Pages], pipes });
    await http.get('/?utm_source=a').expect(200, [true, 1, 0]);
    expect(counts).toEqual({ loads: 1, validations: 1 });
    for (const search of ['', 'page=1', 'page=01&utm_source=b'])
      await http.get(`/?${search}`).expect(200);
    await http.get('/?page=2').expect(200, [true, 2, 10]);
    await http.get('/?page=0').expect(400, /page must not be less than 1/);
    expect(counts.loads).toBe(2);
  });

  test('the key may use the getters of two DTOs, one of which is named like a path parameter', async () => {
    class Where {
      @IsString() shop!: string;
      get region() {
        return this.shop.slice(0, 2);
      }
    }
    class Paging extends Page {
      get shop() {
        return 'any';
      }
    }
    const paged = keyedBy(({ shop, region, skip }) => [shop, region, skip]);
    let loads = 0;
    @Controller()
    class Shops {
      @Get(':shop') @Cached(paged, { audience: 'everyone' }) list(
        @Query() _query: Paging,
        @Param() _where: Where,
      ) {
        return [++loads];
      }
    }
    const pipes = [new ValidationPipe({ transform: true })];
    const { http, cache } = await apps.start({ adapter, controllers: [Shops], pipes });
    await http.get('/eu1?page=2').expect(200, [1]);
    await cache.invalidate(paged, { shop: 'eu1', region: 'eu', skip: 10 });
    await http.get('/eu1?page=2').expect(200, [2]);
  });

  test("a pipe that parses every argument never sees the cache's own", async () => {
    const build = (cached: any) => {
      @Controller()
      class Strict {
        @Get(':id') @UsePipes(ParseIntPipe) @cached(byId) find(
          @Param('id') id: number,
          ...rest: unknown[]
        ) {
          return [id, rest.length];
        }
      }
      return { controllers: [Strict] };
    };
    expect(summary(await expectSame(adapter, build, '/1'))).toEqual(['redis']);
  });

  test('a missing, empty or repeated query string is an input like any other', async () => {
    const build = (cached: any) => {
      @Controller()
      class Search {
        @Get() @cached(keyedBy(({ id }) => [id])) find(@Query('id') id?: string) {
          return { id };
        }
        @Get('text') @cached(keyedBy(({ id }) => [`${id}`], 'text')) text(
          @Query('id') id?: string,
        ) {
          return { id };
        }
      }
      return { controllers: [Search] };
    };
    const asks = ['/', '/?id=', '/?id=undefined', '/?id=a&id=b', '/text?id=a&id=b', '/text?id=a,b'];
    expect(summary(await expectSame(adapter, build, ...asks))).toEqual(asks.map(() => 'redis'));
  });

  test.each<[string, (query: any) => unknown]>([
    ['reads', (query) => ({ locale: query.locale ?? 'en' })],
    ['spreads', (query) => ({ ...query })],
    ['clones', (query) => structuredClone(query)],
    ['returns', (query) => query],
    ['tests for', (query) => ['locale' in query]],
    ['finds nothing without', (query) => query.locale ?? Promise.reject(new NotFoundException())],
  ])(
    'a handler that %s a field outside the key gives each value its own answer',
    async (_, use) => {
      const build = (cached: any) => {
        @Controller()
        class Forgetful {
          @Get() @cached(byId) find(@Query() query: object) {
            return use(query);
          }
        }
        return { controllers: [Forgetful] };
      };
      const asks = ['/?id=1&locale=de', '/?id=1', '/?id=1&locale=fr'];
      const answers = await expectSame(adapter, build, ...asks);
      expect(answers.filter(({ tier }) => tier === undefined)).toEqual([]);
    },
  );

  test('a query cannot stand in for a path parameter, and a named input is never left out', async () => {
    const build = (cached: any) => {
      @Controller()
      class Shops {
        @Get(':shop/:id')
        @cached(byId)
        find(@Param() params: object, @Query('id') other: string, @Query('locale') locale: string) {
          return { ...params, other, locale };
        }
      }
      return { controllers: [Shops] };
    };
    const asks = ['/a/1?id=2', '/a/2', '/a/1?id=1', '/a/1', '/b/1', '/a/1?locale=de'];
    expect(summary(await expectSame(adapter, build, ...asks))).toEqual(asks.map(() => 'redis'));
  });

  test.each([
    ['takes no parameter', undefined, (): ParameterDecorator => () => {}],
    ['has a view that shows it', (value: unknown, { tenant }: any) => [value, tenant][0], Param],
  ])('a tenant in the global prefix is kept apart, if the route %s', async (_, view, param) => {
    const tenant = new AsyncLocalStorage<string>();
    const build = (cached: any) => {
      @Controller()
      class Settings {
        @Get('settings') @cached(keyedBy(() => []), { view }) find(@param() _params: object) {
          return { tenant: tenant.getStore() };
        }
      }
      const scope = {
        intercept: (context: any, next: any) =>
          tenant.run(context.getArgs()[0].params.tenant, () => next.handle()),
      };
      const configure = (app: any) => app.setGlobalPrefix(':tenant').useGlobalInterceptors(scope);
      return { controllers: [Settings], configure };
    };
    const answers = await expectSame(adapter, build, '/a/settings', '/b/settings?tenant=a');
    expect(answers.map(({ text, tier }) => [JSON.parse(text).tenant, tier])).toEqual([
      ['a', 'redis'],
      ['b', 'redis'],
    ]);
  });

  test('a tenant in the host name is kept apart', async () => {
    let loads = 0;
    @Controller({ host: ':tenant.shop.test' })
    class Hosted {
      @Get() @Cached(keyedBy(() => []), { audience: 'everyone' }) find() {
        return [++loads];
      }
    }
    const { http } = await apps.start({ adapter, controllers: [Hosted] });
    for (const [tenant, load] of [
      ['a', 1],
      ['b', 2],
      ['a', 1],
    ] as const) {
      await http.get('/').set('host', `${tenant}.shop.test`).expect(200, [load]);
    }
  });

  test('the key may read a part of the path that the handler does not take, and nothing else', async () => {
    let loads = 0;
    const inShop = keyedBy(({ shop, id }) => [shop, id]);
    const build = (cached: any) => {
      @Controller()
      class Shops {
        @Get('shops/:shop/:id') @cached(inShop) find(@Param('id') _id: string) {
          return [++loads];
        }
        @Get('other/:shop/:productId') @cached(inShop) other(@Param('productId') _id: string) {}
      }
      return { controllers: [Shops] };
    };
    const { http, cache } = await apps.start({
      adapter,
      ...build((each: any) => Cached(each, { audience: 'everyone' })),
    });
    await http.get('/shops/s/1').expect(200, [1]);
    await cache.invalidate(inShop, { shop: 's', id: '1' });
    await http.get('/shops/s/1').expect(200, [2]);
    await expectUncached(adapter, build, '/other/s/1', /The key reads "id", and the route has no/);
  });

  describe('a view', () => {
    const schema = z.object({
      id: z.string().default('a'),
      min: z.coerce.number().default(0),
      pick: z
        .string()
        .transform((one) => new Set([one]))
        .optional(),
    });
    async function start(
      view: (value: any, input: any) => unknown,
      load: (query: any, locale?: string) => unknown,
    ) {
      const calls = { loads: 0 };
      @Controller()
      class Viewed {
        @Get()
        @Cached(byId, { audience: 'everyone', view, viewInputs: ['min', 'pick', 'id'] })
        find(@Query({ schema }) query: object, @Query('locale') locale?: string) {
          calls.loads++;
          return load(query, locale);
        }
      }
      return { calls, ...(await apps.start({ adapter, controllers: [Viewed] })) };
    }

    test('may read its input late, and adds no load', async () => {
      const { http, calls } = await start(
        (rows, query) => rows.filter((row: number) => row >= query.min),
        ({ id }) => (id === 'none' ? [] : [1, 2, 3]),
      );
      await http.get('/?id=none&min=9').expect(200, []);
      await http.get('/?min=2').expect(200, [2, 3]);
      await http.get('/?min=3').expect(200, [3]);
      await http.get('/').expect(200, [1, 2, 3]);
      expect(calls.loads).toBe(2);
    });

    test('may follow a chain to its end', async () => {
      const root = (node: any) => {
        while (node.parent) node = node.parent;
        return node;
      };
      const { http } = await start(root, () => ({ parent: { parent: { name: 'root' } } }));
      await http.get('/').expect(200, { name: 'root' });
    });

    test('tells apart inputs that JSON cannot', async () => {
      const { http } = await start(
        (_, { pick }) => [...pick],
        () => ({}),
      );
      for (const pick of ['a', 'b', 'a']) await http.get(`/?pick=${pick}`).expect(200, [pick]);
    });

    test('has inputs that the handler is not given, unless the key reads them', async () => {
      const { http } = await start(
        (value, { min }) => [value, min],
        (query) => (query.id === 'reads' ? typeof query.min : { ...query }),
      );
      for (const min of [1, 2]) await http.get(`/?min=${min}`).expect(200, [{ id: 'a' }, min]);
      await http.get('/?id=reads').expect(200, ['undefined', 0]);
    });

    test.each<[string, (query: any, locale?: string) => unknown]>([
      ['finds nothing', (_, locale) => locale ?? Promise.reject(new NotFoundException())],
      ['throws', (_, locale) => locale!.trim()],
    ])(
      'that has never run does not keep an input from a handler that %s without',
      async (_, load) => {
        const { http } = await start((value, { min }) => [value, min], load);
        expect((await http.get('/')).status).toBeGreaterThanOrEqual(404);
        for (const locale of ['de', 'fr'])
          await http.get(`/?locale=${locale}`).expect(200, [locale, 0]);
      },
    );

    test('that is not declared gives the same answers in any order, on any process', async () => {
      const view = ([lang]: string[], input: any) => [lang, input.id === 'b' ? input.lang : 0];
      @Controller()
      class Translated {
        @Get() @Cached(byId, { audience: 'everyone', view }) find(@Query() query: any) {
          return [query.lang ?? 'en'];
        }
      }
      const start = () => apps.start({ adapter, controllers: [Translated] });
      for (const { http } of [await start(), await start()]) {
        await http.get('/?id=a&lang=de').expect(200, ['de', 0]);
        await http.get('/?id=b&lang=fr').expect(200, ['fr', 'fr']);
        await http.get('/?id=a&lang=de').expect('cache-status', /hit/).expect(200, ['de', 0]);
        await http.get('/?id=a').expect(200, ['en', 0]);
      }
    });

    test('does not hide an input that only the handler uses', async () => {
      const { http } = await start(
        (value, { min }) => [value, min],
        (_, locale) => locale ?? 'en',
      );
      for (const locale of ['de', 'fr', 'de'])
        await http.get(`/?locale=${locale}`).expect(200, [locale, 0]);
      await http.get('/').expect(200, ['en', 0]);
    });
  });
});

test('whatever the key, the handler and the order of requests, the answers are the same', async () => {
  const names = ['a', 'b', 'c'];
  const query = fc.dictionary(fc.constantFrom(...names), fc.constantFrom('1', '2'));
  const scene = fc.record({
    keyed: fc.subarray(names),
    used: fc.subarray(names),
    asks: fc.array(fc.tuple(fc.nat(1), query), { minLength: 12, maxLength: 12 }),
  });
  for (const [run, { keyed, used, asks }] of fc
    .sample(scene, { seed: 13, numRuns: 15 })
    .entries()) {
    const definition = keyedBy((input) => keyed.map((name) => input[name]), `run${run}`);
    const answer = (input: any) => used.map((name) => input[name] ?? null);
    @Controller()
    class Any {
      @Get() @Cached(definition, { audience: 'everyone' }) find(@Query() input: object) {
        return answer(input);
      }
    }
    const pods = [
      await apps.start({ controllers: [Any] }),
      await apps.start({ controllers: [Any] }),
    ];
    for (const [pod, input] of asks)
      await pods[pod]!.http.get('/').query(input).expect(200, answer(input));
  }
});

test('a key may read a wildcard of Express 5 that the request has left out', async () => {
  const build = (cached: any) => {
    @Controller()
    class Files {
      @Get('files{/*path}') @cached(keyedBy(({ path }) => [path])) find(@Param() params: object) {
        return { ...params };
      }
    }
    return { controllers: [Files] };
  };
  const answers = await expectSame('Express', build, '/files', '/files/a/b');
  expect(summary(answers)).toEqual(['redis', 'redis']);
});

test('a key that cannot be made fails no request', async () => {
  const build = (cached: any) => {
    @Controller()
    class Search {
      @Get() @cached(keyedBy(({ id }) => [id.trim()])) find(@Query('id') id?: string) {
        return [id ?? 'all'];
      }
    }
    return { controllers: [Search] };
  };
  expect(await expectUncached('Fastify', build, '/', /trim/)).toHaveProperty('text', '["all"]');
});

import { Inject, Injectable, Scope } from '@nestjs/common';
import { ContextIdFactory, REQUEST } from '@nestjs/core';
import { defineCache } from '../../core/definition.js';
import { useNestApps } from '../../testing/nest-app.js';
import { Cacheable, Loads } from '../decorators.js';

type Filter = { page: number };
const pages = defineCache<Filter, any>({ name: 'page', key: ({ page }) => [page], fresh: '1m' });
const order = defineCache<any, any>({ name: 'order', key: (id) => [id], fresh: '1m' });
const byFirst = defineCache<any, any>({ name: 'first', key: ([id]) => [id], fresh: '1m' });
const apps = useNestApps();

describe('a caller that changes its argument before the loader runs', () => {
  class FilterDto {
    page = 1;
  }
  let loads = 0;
  @Injectable()
  class Pages {
    @Cacheable(pages) async list({ page }: Filter) {
      loads++;
      return { page };
    }
  }

  test.each([
    ['an object', () => ({ page: 1 })],
    ['a DTO', () => new FilterDto()],
  ])('gets its own page, and so does everyone after it, with %s', async (_, make) => {
    const service = (await apps.start({ providers: [Pages] })).app.get(Pages);
    const expected = [{ page: 1 }, { page: 2 }, { page: 3 }];
    loads = 0;
    for (let round = 0; round < 2; round++) {
      const calls = [];
      for (const filter = make(); filter.page <= 3; filter.page++) calls.push(service.list(filter));
      expect(await Promise.all(calls)).toEqual(expected);
    }
    expect(loads).toBe(3);
  });
});

describe("an instance that is not the app's one singleton gets its own tenant's data", () => {
  @Injectable()
  class Orders {
    tenant = 'nobody';
    @Cacheable(order) async find(id: string) {
      return `${id} of ${this.tenant}`;
    }
  }

  test('as a transient provider', async () => {
    const providers = [{ provide: Orders, useClass: Orders, scope: Scope.TRANSIENT }];
    const { app, uncached } = await apps.start({ providers });
    for (const tenant of ['a', 'b']) {
      const orders = Object.assign(await app.resolve(Orders), { tenant });
      expect(await orders.find('1')).toBe(`1 of ${tenant}`);
    }
    expect(uncached).toEqual([expect.stringContaining("the app's one singleton"), uncached[0]]);
  });

  test('as a request-scoped subclass that calls super', async () => {
    @Injectable({ scope: Scope.REQUEST })
    class Scoped extends Orders {
      constructor(@Inject(REQUEST) request: { tenant: string }) {
        super();
        this.tenant = request.tenant;
      }
      override find(id: string) {
        return super.find(id);
      }
    }
    const { app } = await apps.start({ providers: [Scoped] });
    for (const tenant of ['a', 'b']) {
      const context = ContextIdFactory.create();
      app.registerRequestByContextId({ tenant }, context);
      expect(await (await app.resolve(Scoped, context)).find('1')).toBe(`1 of ${tenant}`);
    }
  });

  test.each<[string, (orders: Orders, tenant: string) => Orders]>([
    ['an heir', (orders, tenant) => Object.assign(Object.create(orders), { tenant })],
    ['a copy', (orders, tenant) => Object.assign(new Orders(), orders, { tenant })],
    [
      'a proxy',
      (orders, tenant) =>
        new Proxy(orders, {
          get: (own, name) => (name === 'tenant' ? tenant : (own as any)[name]),
        }),
    ],
  ])('as %s of the singleton', async (_, derive) => {
    const { app } = await apps.start({ providers: [Orders] });
    for (const tenant of ['a', 'b']) {
      expect(await derive(app.get(Orders), tenant).find('1')).toBe(`1 of ${tenant}`);
    }
  });
});

describe.each([
  ['with @Loads', Loads(order) as MethodDecorator, order, undefined],
  ['without', () => {}, byFirst, { args: (...params: unknown[]) => params }],
])('different arguments never share an answer, %s', (_, loads, definition, options: any) => {
  let calls = 0;
  @Injectable()
  class Orders {
    @loads @Cacheable(definition, options) async find(id: string | number, locale?: string) {
      calls++;
      return [id, locale ?? 'en'];
    }
  }

  test.each([[[['42'], [42], ['42', 'de'], ['42', 'fr']]], [[['42', 'de'], [42], ['42']]]])(
    '%j',
    async (lists) => {
      const pods = [
        await apps.start({ providers: [Orders] }),
        await apps.start({ providers: [Orders] }),
      ];
      calls = 0;
      for (const { app } of pods) {
        for (const [id, ...rest] of lists as [string, ...string[]][]) {
          expect(await app.get(Orders).find(id, ...rest)).toEqual([id, rest[0] ?? 'en']);
        }
      }
      expect(calls).toBe(lists.length);
    },
  );
});

test('a method gets the very objects that it was passed, and is not cached if it changes them', async () => {
  const FIRST = { page: 1 };
  @Injectable()
  class Pages {
    @Cacheable(pages) async list(filter: Filter) {
      return [filter === FIRST || ++filter.page];
    }
  }
  const { app, uncached } = await apps.start({ providers: [Pages] });
  expect([await app.get(Pages).list(FIRST), uncached]).toEqual([[true], []]);
  expect(await app.get(Pages).list({ page: 2 })).toEqual([3]);
  expect(uncached).toEqual([expect.stringContaining('An argument changed')]);
});

test('waiters for a value that cannot be kept each run their own call', async () => {
  class Session {
    constructor(readonly serial: number) {}
  }
  let serial = 0;
  @Injectable()
  class Sessions {
    @Cacheable(order) async open(_id: string) {
      return new Session(++serial);
    }
  }
  const start = async () => (await apps.start({ providers: [Sessions] })).app.get(Sessions);
  const [one, other] = [await start(), await start()];
  const sessions = await Promise.all([one, one, other, other].map((each) => each.open('1')));
  expect(new Set(sessions)).toStrictEqual(new Set([1, 2, 3, 4].map((each) => new Session(each))));
  expect(serial).toBe(4);
});

test('when says which calls are cached', async () => {
  let calls = 0;
  @Injectable()
  class Pages {
    @Cacheable(pages, { when: ({ page }) => page === 1 }) async list(_filter: Filter) {
      return ++calls;
    }
  }
  const { app, uncached } = await apps.start({ providers: [Pages] });
  const answers = [];
  for (const page of [1, 1, 2, 2]) answers.push(await app.get(Pages).list({ page }));
  expect([answers, uncached]).toEqual([[1, 1, 2, 3], []]);
});

test('a number is not its digits, nor is an id the other spelling that its key accepts', async () => {
  const key = (id: unknown) => [String(id).toLowerCase()];
  const lenient = defineCache<any, any>({ name: 'lenient', key, fresh: '1m' });
  @Injectable()
  class Echo {
    @Cacheable(lenient) async find(id: unknown) {
      return [id];
    }
  }
  const echo = (await apps.start({ providers: [Echo] })).app.get(Echo);
  for (const id of ['42', 42, 42n, 'a', 'A', '42']) expect(await echo.find(id)).toEqual([id]);
});

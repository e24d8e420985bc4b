import { Inject, Injectable, Scope } from '@nestjs/common';
import { ContextIdFactory, REQUEST } from '@nestjs/core';
import { defineCache } from '../../core/definition.js';
import { useNestApps } from '../../testing/nest-app.js';
import { Cacheable } from '../decorators.js';

type Filter = { page: number };
const pages = defineCache<Filter, any>({ name: 'page', key: ({ page }) => [page], fresh: '1m' });
const order = defineCache<any, any>({ name: 'order', key: (id) => [id], fresh: '1m' });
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
    const { app } = await apps.start({ providers });
    for (const tenant of ['a', 'b']) {
      const orders = Object.assign(await app.resolve(Orders), { tenant });
      expect(await orders.find('1')).toBe(`1 of ${tenant}`);
    }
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

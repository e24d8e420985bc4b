import { Controller, Get, Injectable, NotFoundException, Param } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import request from 'supertest';
import { reservePort, waitUntil } from '#local-stack';
import { defineCache } from '../core/definition.js';
import { StampedeCache } from '../stampede-cache.js';
import { times } from '../testing/fleet.js';
import { useNestApps } from '../testing/nest-app.js';
import { Source } from '../testing/source.js';
import { StampedeCacheModule } from './cache.module.js';
import { Cacheable, Cached, Invalidates, Loads } from './decorators.js';

type ById = { id?: string; locale?: string };
const item = defineCache<ById, any>({
  name: 'item',
  key: ({ id }) => [id],
  fresh: '1m',
  near: false,
});
let source: Source;

@Injectable()
class Items {
  @Cacheable(item) find(_args: ById) {
    return source.load();
  }

  @Cacheable(item) async echo(args: ById) {
    return args;
  }

  @Cacheable(item, { args: (id: string, locale: string) => ({ id, locale }) })
  async title(id: string, locale: string) {
    return `${id} in ${locale}`;
  }

  @Invalidates(item, (row: ById) => row)
  async write(row: ById, change: (row: ById) => unknown = () => {}) {
    await change(row);
    return 'written';
  }
}

@Controller()
class Shop {
  @Get(':id') @Cached(item, { audience: 'everyone' }) find(@Param('id') _id: string) {
    return source.load();
  }
}

const apps = useNestApps();
beforeEach(() => void (source = new Source({ version: 1 })));

async function start(options = {}, provider: any = Items) {
  const started = await apps.start({ providers: [provider], controllers: [Shop], ...options });
  return { ...started, items: started.app.get(Items) };
}

test('100 calls on two processes share one load, and each gets a value of its own', async () => {
  const pods = [await start(), await start()];
  const values: any[] = await Promise.all(times(100, (i) => pods[i % 2]!.items.find({ id: '1' })));
  expect(values.map((value) => value.version++)).toEqual(times(100, () => 1));
  expect(source.loads).toBe(1);
});

test.each([
  [null],
  [undefined],
  [0],
  [[1, undefined]],
  [{ at: new Date(0), id: 1n, tags: new Set(['a']), mean: NaN }],
])('%p comes back as it was returned', async (value) => {
  const [a, b] = [await start(), await start()];
  source.value = value;
  for (const { items } of [a, a, b]) expect(await items.find({ id: '1' })).toEqual(value);
  expect(source.loads).toBe(1);
});

test('an instance with no codec goes to its own caller, and NotFoundException is cached', async () => {
  const [a, b] = [await start(), await start()];
  source.value = [new Items()];
  expect(await a.items.find({ id: '1' })).toBe(source.value);
  expect(a.uncached).toEqual([expect.stringContaining('codec: classCodec({ Items })')]);
  source.error = new NotFoundException('No such item.');
  for (const { items } of [a, b]) {
    await expect(items.find({ id: '2' })).rejects.toStrictEqual(source.error);
  }
  expect(source.loads).toBe(2);
});

test('neither another method nor an argument outside the key shares an answer', async () => {
  const { items, uncached } = await start();
  await items.find({ id: '1' });
  for (const locale of ['de', 'fr', undefined]) {
    expect(await items.echo({ id: '1', locale })).toEqual({ id: '1', locale });
    expect(await items.title('1', locale!)).toBe(`1 in ${locale}`);
  }
  const opaque = { id: '1', locale: (() => 'de') as any };
  expect(await items.echo(opaque)).toBe(opaque);
  class Owner {
    #name = 'a';
    name() {
      return this.#name;
    }
  }
  const dto = Object.assign(new (class Find {})(), { id: '1', owner: new Owner() });
  expect(await items.echo(dto)).toBe(dto);
  expect(uncached).toEqual([expect.stringContaining('is not plain data'), uncached[0]]);
});

test.each([
  ['a class', Items],
  ['a factory', { provide: Items, useFactory: () => new Items() }],
])('@Invalidates in %s reaches methods and routes, also if it throws', async (_, provider) => {
  const [a, b] = [await start({}, provider), await start({}, provider)];
  const read = async () => [await b.items.find({ id: '1' }), (await b.http.get('/1')).body];
  await read();
  source.value = { version: 2 };
  await expect(a.items.write({ id: '1' }, () => Promise.reject(new Error('no')))).rejects.toThrow(
    'no',
  );
  expect(await read()).toEqual([{ version: 2 }, { version: 2 }]);
  source.value = { version: 3 };
  expect(await a.items.write({ id: '1' }, read)).toBe('written');
  expect(await read()).toEqual([{ version: 3 }, { version: 3 }]);
});

test('@Invalidates covers the id that the method has cleared or set', async () => {
  const { items } = await start();
  const read = () => Promise.all([items.find({ id: 'old' }), items.find({ id: 'new' })]);
  await read();
  await items.write({ id: 'old' }, (row) => (row.id = 'new'));
  await read();
  expect(source.loads).toBe(4);
});

test('a write that has succeeded does not fail because Redis is down', async () => {
  const { items } = await start({ cache: { redis: `redis://127.0.0.1:${await reservePort()}` } });
  expect(await items.write({ id: '1' })).toBe('written');
});

test('with @Loads, a method shares the entries that the warmer loads', async () => {
  const warmed = defineCache<string, any>({
    name: 'w',
    key: (id) => [id],
    fresh: '1m',
    warm: ['a'],
  });
  @Injectable()
  class Warmed {
    @Loads(warmed) @Cacheable(warmed) find(_id: string) {
      return source.load();
    }
  }
  const { app, cache } = await apps.start({ providers: [Warmed] });
  await waitUntil(() => cache.peek(warmed, 'a'), 'the warmer');
  expect([await app.get(Warmed).find('a'), source.loads]).toEqual([{ version: 1 }, 1]);
  source.value = new Date(0);
  await cache.getOrLoad(warmed, 'b', source.load);
  for (const id of ['b', 'c', 'c']) expect(await app.get(Warmed).find(id)).toEqual(new Date(0));
});

test("a provider with cached methods may supply the module's own options", async () => {
  const settings = { module: class Settings {}, providers: [Items], exports: [Items] };
  const useFactory = async (items: Items) => (await items.find({}), { redis: false as const });
  const imports = [
    StampedeCacheModule.forRootAsync({ imports: [settings], inject: [Items], useFactory }),
  ];
  const app = await (await Test.createTestingModule({ imports }).compile()).init();
  for (let count = 0; count < 2; count++) await app.get(Items).find({});
  await app.close();
  expect(source.loads).toBe(2);
});

describe('in tests', () => {
  test.each([undefined, () => ({ cache: {} })])(
    'decorated classes work without the module, with the mocker %p',
    async (mocker) => {
      @Injectable()
      class Heir extends Items {}
      const builder = Test.createTestingModule({ controllers: [Shop], providers: [Heir] });
      const module = await (mocker ? builder.useMocker(mocker) : builder).compile();
      const app = module.createNestApplication({ logger: false });
      await app.listen(0, '127.0.0.1');
      await request(await app.getUrl())
        .get('/1')
        .expect(200, { version: 1 });
      await app.close();
      expect(await module.get(Shop).find('1')).toBe(source.value);
      expect(await module.get(Heir).find({ id: '1' })).toBe(source.value);
      expect(await module.get(Heir).write({ id: '1' })).toBe('written');
    },
  );

  test('enabled: false calls the loader for every read, and needs no Redis', async () => {
    const { items, http, cache } = await start({ cache: { enabled: false, redis: undefined } });
    const reads = () => [
      items.find({}),
      http.get('/1').expect(200),
      cache.getOrLoad(item, {}, source.load),
    ];
    await Promise.all([...reads(), ...reads()]);
    expect(source.loads).toBe(6);
    await expect(cache.getOrLoad(item, {}, () => new Set())).rejects.toThrow('codec: richCodec()');
  });

  test('with it, invalidations still reach the processes that cache, and never fail', async () => {
    const [off, on] = [await start({ cache: { enabled: false } }), await start()];
    await on.items.find({ id: '1' });
    await off.items.write({ id: '1' });
    await on.items.find({ id: '1' });
    expect(source.loads).toBe(2);

    const redis = `redis://127.0.0.1:${await reservePort()}`;
    const { app } = await start({ cache: { enabled: false, redis } });
    await expect(app.get(StampedeCache).invalidateAll(item)).resolves.toBeUndefined();
  });
});

import { Controller, Get, Injectable, Scope } from '@nestjs/common';
import { TcpProxy, waitUntil } from '#local-stack';
import { defineCache } from '../core/definition.js';
import { useNestApps } from '../testing/nest-app.js';
import { Cacheable, Cached, Invalidates, InvalidatesAll, InvalidatesTag } from './decorators.js';

const strict = { fresh: '10m', near: false } as const;
const row = defineCache<string, any>({ name: 'row', key: (id) => [id], ...strict });
const page = defineCache<void, any>({ name: 'page', tags: () => ['pages'], ...strict });
const draft = defineCache<string, string>({ name: 'draft', key: (id) => [id], ...strict });
const byId = (id: string) => id;

let names: Record<string, string>;
let loads: string[];

const wrapping: MethodDecorator = (_target, _name, descriptor: any) => {
  const inner = descriptor.value;
  descriptor.value = function (this: unknown, ...args: unknown[]) {
    return inner.apply(this, args);
  };
};

@Injectable()
class Rows {
  @Cacheable(row) async find(id: string) {
    loads.push(id);
    return names[id];
  }

  @Invalidates(row, byId) async write(_id: string, work: () => unknown) {
    return work();
  }

  @Invalidates(row, byId) @InvalidatesAll(page) async rowFirst(id: string, name: string) {
    names[id] = name;
  }

  @InvalidatesTag(() => ['other', 'pages'])
  @wrapping
  @Invalidates(row, byId)
  async pageFirst(id: string, name: string) {
    names[id] = name;
  }

  @Invalidates(row, (entity: { id?: string }) => entity.id!.trim())
  async create(entity: { id?: string }, id?: string) {
    [entity.id, names.new] = [id, 'created'];
    return this.find('new');
  }
}

@Controller()
class Pages {
  constructor(private readonly rows: Rows) {}
  @Get() @Cached(page, { audience: 'everyone' }) async find() {
    return [await this.rows.find('1')];
  }
}

const apps = useNestApps();
beforeEach(() => void ([names, loads] = [{ 1: 'old', 2: 'other' }, []]));

async function start(options = {}) {
  const started = await apps.start({ controllers: [Pages], providers: [Rows], ...options });
  return { ...started, rows: started.app.get(Rows) };
}

test('a method reads its own write, and its other reads stay cached', async () => {
  const { rows, cache } = await start();
  await Promise.all([rows.find('1'), rows.find('2')]);
  const seen = await rows.write('1', async () => {
    names[1] = 'new';
    await cache.set(draft, 'a', 'kept');
    const viaCache = await cache.getOrLoad(row, '1', () => names[1]);
    return [await rows.find('1'), viaCache, await rows.find('2'), await cache.get(draft, 'a')];
  });
  expect([seen, loads]).toEqual([
    ['new', 'new', 'other', 'kept'],
    ['1', '2', '1'],
  ]);
  expect(await cache.get(draft, 'a')).toBe('kept');
});

test('it reads its own write under an id that it has only just set', async () => {
  const { rows } = await start();
  await rows.find('new');
  expect([await rows.create({}, 'new'), await rows.find('new')]).toEqual(['created', 'created']);
});

test('if the decorator cannot tell the key, the write succeeds and every entry goes', async () => {
  const { rows, uncached } = await start();
  await rows.find('new');
  await rows.create({});
  expect([await rows.find('new'), uncached]).toEqual([
    'created',
    [expect.stringContaining('trim')],
  ]);
});

class Writer {
  @Invalidates(row, byId) async rename(id: string) {
    names[id] = 'new';
  }
}

test.each<[string, object]>([
  ['a request-scoped factory', { scope: Scope.REQUEST, useFactory: () => new Writer() }],
  ['a transient class', { scope: Scope.TRANSIENT, useClass: Writer }],
])('it works on an instance from %s', async (_, provider) => {
  const { app, rows } = await start({ providers: [Rows, { provide: Writer, ...provider }] });
  await rows.find('1');
  await (await app.resolve(Writer)).rename('1');
  expect(await rows.find('1')).toBe('new');
});

test('it works under a decorator that copies no metadata, in what a factory has made', async () => {
  class Wrapped {
    @wrapping @Invalidates(row, byId) async rename(id: string) {
      names[id] = 'new';
    }
  }
  const writer = { provide: Wrapped, useFactory: () => new Wrapped() };
  const { app, rows } = await start({ providers: [Rows, writer] });
  await rows.find('1');
  await app.get(Wrapped).rename('1');
  expect(await rows.find('1')).toBe('new');
});

test.each(['rowFirst', 'pageFirst'] as const)(
  '%s leaves no old page, while another app reads and Redis is 2 ms away',
  async (method) => {
    const proxy = await TcpProxy.start(apps.server());
    proxy.delay(2);
    const [writer, reader] = [await start({ cache: { redis: proxy.url } }), await start()];
    const reading = { isOn: true };
    const reads = (async () => {
      while (reading.isOn) await reader.http.get('/');
    })();
    const seen = [];
    for (let count = 0; count < 30; count++) {
      await writer.rows[method]('1', `${count}`);
      seen.push(Number((await reader.http.get('/')).body[0]));
    }
    reading.isOn = false;
    await reads;
    await writer.app.close();
    await proxy.stop();
    expect(seen).toEqual(seen.map((_, count) => count));
  },
);

test.each([
  ['rowFirst', ':stamp:page'],
  ['pageFirst', '#stamp:pages'],
] as const)(
  '%s sends all its invalidations before Redis has answered any',
  async (method, ofPage) => {
    const proxy = await TcpProxy.start(apps.server());
    const { app, rows } = await start({ cache: { redis: proxy.url } });
    proxy.hold({ direction: 'requests' });
    const written = rows[method]('1', 'new');
    const sent = await waitUntil(() => proxy.held('requests'), 'the first invalidation');
    proxy.restore();
    await written;
    await app.close();
    await proxy.stop();
    expect([sent.includes(':row:v1:1'), sent.includes(ofPage)]).toEqual([true, true]);
  },
);

test('with Redis out of reach the write succeeds, and all that it invalidates goes once it is back', async () => {
  const proxy = await TcpProxy.start(apps.server());
  const writer = await start({ cache: { redis: proxy.url, redisTimeoutMs: 100 } });
  const reader = await start();
  await reader.http.get('/').expect(200, ['old']);
  proxy.refuse();
  const written = await writer.rows.write('1', async () => {
    names[1] = 'new';
    await writer.cache.invalidateAll(page);
    return 'written';
  });
  expect([written, writer.cache.isBehind]).toEqual(['written', true]);
  await expect(writer.cache.invalidateAll(page)).rejects.toThrow('Redis is out of reach');

  proxy.restore();
  await waitUntil(() => (writer.clock.advance(250), !writer.cache.isBehind), 'the resend');
  await reader.http.get('/').expect(200, ['new']);
  await writer.app.close();
  await proxy.stop();
});

test('inside a transaction, it invalidates at the commit', async () => {
  const [writer, reader] = [await start(), await start()];
  await writer.cache.transaction(async () => {
    await writer.rows.write('1', () => undefined);
    // Another process, which the transaction's context does not reach.
    await reader.http.get('/').expect(200, ['old']);
    names[1] = 'new';
  });
  expect(await reader.rows.find('1')).toBe('new');
});

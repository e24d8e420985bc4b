import { Writable } from 'node:stream';
import compress from '@fastify/compress';
import {
  Catch,
  Controller,
  ForbiddenException,
  Get,
  Header,
  HttpCode,
  Injectable,
  NotFoundException,
  Param,
  Version,
  VersioningType,
} from '@nestjs/common';
import compression from 'compression';
import helmet from 'helmet';
import onHeaders from 'on-headers';
import { pinoHttp } from 'pino-http';
import { map } from 'rxjs';
import { waitUntil } from '#local-stack';
import { defineCache } from '../../core/definition.js';
import { StampedeCache } from '../../stampede-cache.js';
import { EACH_ADAPTER, useDifferential } from '../../testing/differential.js';
import { times } from '../../testing/fleet.js';
import { Cacheable, Cached, Loads } from '../decorators.js';

const options = { key: ({ id }: { id: string }) => [id], fresh: '10m', staleUntil: '1h' } as const;
const item = defineCache<{ id: string }, any>({ name: 'item', ...options });
const whole = defineCache({ name: 'whole', fresh: '10m' });
const ROWS = times(100, (rank) => ({ rank, name: `Crème ${rank}` }));
const { apps, expectSame } = useDifferential();

const app =
  (load: (id: string) => unknown, more: object = {}, cachedOptions?: object) =>
  (cached: any) => {
    @Controller()
    class Items {
      @Get(':id') @cached(item, cachedOptions) find(@Param('id') id: string) {
        return load(id);
      }
    }
    return { controllers: [Items], ...more };
  };
const fail = (error: Error) => () => Promise.reject(error);

class Missing extends Error {}
class GoneForGood extends NotFoundException {}

@Catch(Missing, NotFoundException)
class Describing {
  catch(error: any, host: any) {
    const { code, cause, message } = error;
    const body = {
      class: error.constructor.name,
      message,
      code,
      cause,
      answer: error.getResponse?.(),
    };
    host.switchToHttp().getResponse().status(404).send(body);
  }
}

describe.each(EACH_ADAPTER)('on %s', (adapter) => {
  async function expectSameHit(...args: [Parameters<typeof expectSame>[1], ...any[]]) {
    const answers = await expectSame(adapter, ...args);
    expect(answers.map(({ tier }) => tier)).toEqual(answers.map(() => 'redis'));
    return answers;
  }

  test.each([
    ['a domain error', new Missing('gone'), 404, undefined],
    ['a subclass of NotFoundException', new GoneForGood('gone'), 404, undefined],
    ['one with a field', Object.assign(new NotFoundException(), { code: 7 }), 404, undefined],
    ['one with a cause', new NotFoundException('gone', { cause: 'why' }), 404, undefined],
    ['a plain one', new NotFoundException('gone'), 404, 'redis'],
    ['a plain one with a body', new NotFoundException({ code: 7 }), 404, 'redis'],
    ['a TypeError', new TypeError('secret'), 500, undefined],
  ])("the app's filters get %s, in a cool-down too", async (_, error, status, tier) => {
    const configure = (nest: any) => nest.useGlobalFilters(new Describing());
    const [answer] = await expectSame(adapter, app(fail(error), { configure }), '/1');
    expect(answer).toMatchObject({ status, tier });
  });

  test('an envelope interceptor runs for each request, on a value of its own', async () => {
    const wrap = (data: any[], { headers }: any) => ({ data: data.reverse(), for: headers.from });
    const envelope = {
      intercept: (context: any, next: any) =>
        next.handle().pipe(map((data: any[]) => wrap(data, context.getArgs()[0]))),
    };
    const configure = (nest: any) => nest.useGlobalInterceptors(envelope);
    const answers = await expectSame(
      adapter,
      app(() => [...ROWS], { configure }),
      ['/1', { from: 'a' }],
      ['/1', { from: 'b' }],
    );
    expect(answers.map(({ tier }) => tier)).toEqual(['redis', 'near']);
  });

  test('@Header and @HttpCode hold, and so do an ETag and a type of its own', async () => {
    const build = (cached: any) => {
      @Controller()
      class Labelled {
        @Get('code') @HttpCode(203) @Header('X-Label', 'kept') @cached(whole) code() {
          return ROWS;
        }
        @Get('empty') @HttpCode(204) @cached(whole) empty() {
          return ROWS;
        }
        @Get('xml') @cached(whole) @Header('Content-Type', 'application/xml') xml() {
          return '<a/>'.repeat(400);
        }
        @Get('typed') @Header('Content-Type', 'application/hal+json') @cached(whole) typed() {
          return ROWS;
        }
        @Get('own')
        @Header('Cache-Control', 'no-store')
        @Header('ETag', '"1"')
        @cached(whole)
        own() {
          return ROWS;
        }
      }
      return { controllers: [Labelled] };
    };
    const answers = await expectSameHit(build, '/code', '/empty', '/xml', '/typed', '/own');
    expect(answers.at(-1)!.headers.etag).toBe('"1"');
  });

  test('a route that forbids transforms is not compressed', async () => {
    const build = (cached: any) => {
      @Controller()
      class Exact {
        @Get() @Header('Cache-Control', 'public, no-transform') @cached(whole) find() {
          return ROWS;
        }
      }
      return { controllers: [Exact] };
    };
    const [answer] = await expectSameHit(build, ['/', { 'accept-encoding': 'gzip' }]);
    expect(answer!.headers).not.toHaveProperty('content-encoding');
  });

  test('helmet, compression and pino-http see each response as before', async () => {
    const lines: any[] = [];
    const log = new Writable({ write: (line, _, done) => (lines.push(JSON.parse(line)), done()) });
    const configure = async (nest: any) => {
      nest.use(helmet()).use(pinoHttp({}, log));
      await (adapter === 'Express' ? nest.use(compression()) : nest.register(compress));
    };
    const [{ headers }] = (await expectSameHit(
      app(() => ROWS, { configure }),
      '/1',
    )) as any;
    expect(headers).toMatchObject({ 'content-encoding': 'gzip', 'x-frame-options': 'SAMEORIGIN' });
    expect(headers.etag).toMatch(/^W\//);
    await waitUntil(() => lines.length === 4, 'the log');
    expect(lines.map(({ res }) => res.statusCode)).toEqual([200, 200, 200, 200]);
  });

  test('an instance decorator may wrap every method', async () => {
    const calls: string[] = [];
    const instanceDecorator = (instance: any) =>
      typeof instance !== 'object' || !instance
        ? instance
        : new Proxy(instance, {
            get(target, name) {
              const member = target[name];
              if (typeof member !== 'function' || name === 'constructor') return member;
              const traced = function (...args: unknown[]) {
                if (name === 'find') calls.push(name);
                return member.apply(target, args);
              };
              for (const key of Reflect.getMetadataKeys(member)) {
                Reflect.defineMetadata(key, Reflect.getMetadata(key, member), traced);
              }
              return traced;
            },
          });
    await expectSameHit(
      app(() => ROWS, { settings: { instrument: { instanceDecorator } } }),
      '/1',
    );
    expect(calls).toHaveLength(4);

    let loads = 0;
    @Injectable()
    class Rows {
      @Cacheable(item) async find(_args: { id: string }) {
        return ++loads;
      }
    }
    const settings = { instrument: { instanceDecorator } };
    const rows = (await apps.start({ adapter, providers: [Rows], settings })).app.get(Rows);
    expect([await rows.find({ id: '1' }), await rows.find({ id: '1' })]).toEqual([1, 1]);
  });

  const versions =
    (cachedOptions: object, providers: any[] = []) =>
    (cached: any) => {
      @Controller()
      class Versioned {
        @Get(':id') @Version('1') @cached(item, cachedOptions) one(@Param('id') id: string) {
          return { id, name: 'one' };
        }
        @Get(':id') @Version('2') @cached(item, cachedOptions) two(@Param('id') id: string) {
          return { id, title: 'two' };
        }
      }
      const configure = (nest: any) =>
        nest.enableVersioning({ type: VersioningType.HEADER, header: 'x-v' });
      return { controllers: [Versioned], providers, configure };
    };
  const BOTH = [
    ['/1', { 'x-v': '1' }],
    ['/1', { 'x-v': '2' }],
  ];

  test('versions that share a definition and its declared loader keep their own bodies', async () => {
    @Injectable()
    class Rows {
      @Loads(item) find() {
        return {};
      }
    }
    expect(await expectSameHit(versions({}, [Rows]), ...BOTH)).toHaveLength(2);
  });

  test("a declared loader's absence is told in the route's own words", async () => {
    @Injectable()
    class Rows {
      @Loads(item) find() {}
    }
    const build = app(fail(new NotFoundException('No such item.')), { providers: [Rows] });
    const { http, cache } = await apps.start({
      adapter,
      ...build((each: any) => Cached(each, { audience: 'everyone' })),
    });
    await cache.getOrLoad(item, { id: '1' }, () => null);
    await http.get('/1').expect(404, /No such item/);
  });

  test('no CDN may keep an answer unasked, nor one with a cookie, nor mix up versions', async () => {
    const [unasked] = await expectSameHit(
      app(() => ROWS),
      '/unasked',
    );
    expect(unasked!.headers['cache-control']).toBe('private, no-cache');

    const configure = (nest: any) =>
      nest.use(
        (_: any, response: any, next: any) => (response.setHeader('set-cookie', 'a=1'), next()),
      );
    const [cookie] = await expectSameHit(
      app(() => ROWS, { configure }, { public: true }),
      '/cookie',
    );
    expect(cookie!.headers['cache-control']).toBe('private, no-cache');

    for (const { headers } of await expectSameHit(versions({ public: true }), ...BOTH)) {
      expect(headers['cache-control']).toBe('public, max-age=5');
      expect(headers.vary).toMatch(/x-v/);
    }
  });

  test('a public route is private when it is refused later, or a session starts', async () => {
    const refusing = {
      intercept: (context: any, next: any) =>
        next.handle().pipe(
          map((body) => {
            if (context.getArgs()[0].headers.from) throw new ForbiddenException();
            return body;
          }),
        ),
    };
    const configure = (nest: any) => {
      nest.useGlobalInterceptors(refusing);
      const start = (request: any, set: () => void) => request.url === '/session' && set();
      if (adapter === 'Express') {
        nest.use((request: any, response: any, next: any) => {
          onHeaders(response, () => start(request, () => response.setHeader('Set-Cookie', 'a=1')));
          next();
        });
      } else {
        nest
          .getHttpAdapter()
          .getInstance()
          .addHook('onSend', async (request: any, reply: any) => {
            start(request, () => void reply.header('set-cookie', 'a=1'));
          });
      }
    };
    const answers = await expectSame(
      adapter,
      app(() => ROWS, { configure }, { public: true }),
      '/1',
      ['/1', { from: 'a' }],
      '/session',
    );
    expect(answers.map(({ headers }) => headers['cache-control']!.split(',')[0])).toEqual([
      'public',
      'private',
      'private',
    ]);
  });

  test('a route may call the service that reads the entries which it shares', async () => {
    let loads = 0;
    @Injectable()
    class Rows {
      constructor(private readonly cache: StampedeCache) {}
      find(id: string) {
        return this.cache.getOrLoad(item, { id }, () => this.load());
      }
      @Loads(item) load() {
        return [++loads];
      }
    }
    @Controller()
    class Route {
      constructor(private readonly rows: Rows) {}
      @Get(':id') @Cached(item, { audience: 'everyone' }) find(@Param('id') id: string) {
        return this.rows.find(id);
      }
    }
    const { http, app: nest } = await apps.start({
      adapter,
      controllers: [Route],
      providers: [Rows],
    });
    await http.get('/1').expect(200, [1]);
    expect(await nest.get(Rows).find('1')).toEqual([1]);
  });

  describe('a service and a route that share a definition', () => {
    let row: object;
    @Controller()
    class Users {
      constructor(private readonly cache: StampedeCache) {}
      @Get(':id') @Cached(item, { audience: 'everyone' }) async find(@Param('id') id: string) {
        const { passwordHash: _, ...user } = await this.cache.getOrLoad(item, { id }, () => row);
        return user;
      }
    }
    beforeEach(() => void (row = { name: 'old', passwordHash: 'secret' }));

    test('each get their own answer, and one invalidation reaches both', async () => {
      const { http, cache } = await apps.start({ adapter, controllers: [Users] });
      const read = () => cache.getOrLoad(item, { id: '1' }, () => row);
      for (const name of ['old', 'new']) {
        row = { name, passwordHash: 'secret' };
        await cache.invalidate(item, { id: '1' });
        expect(await read()).toEqual(row);
        await http.get('/1').expect(200, { name });
        expect(await read()).toEqual(row);
      }
    });

    test("the route's rebuild does not take the service's stale value for fresh", async () => {
      const { http, cache } = await apps.start({ adapter, controllers: [Users] });
      await http.get('/1');
      row = { name: 'new' };
      await cache.expire(item, { id: '1' });
      const rebuilt = async () => {
        const { headers, body } = await http.get('/1');
        return !headers['cache-status']!.includes('stale') && body;
      };
      expect(await waitUntil(rebuilt, 'the rebuild')).toEqual({ name: 'new' });
    });
  });
});

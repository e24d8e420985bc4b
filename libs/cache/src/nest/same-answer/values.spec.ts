import { AsyncLocalStorage } from 'node:async_hooks';
import { createReadStream } from 'node:fs';
import {
  ClassSerializerInterceptor,
  Controller,
  Get,
  Injectable,
  Req,
  SerializeOptions,
  StandardSchemaSerializerInterceptor,
  StreamableFile,
  UseInterceptors,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import { RouteSchema } from '@nestjs/platform-fastify';
import { Exclude, Expose, instanceToPlain, Transform } from 'class-transformer';
import { map, of } from 'rxjs';
import { z } from 'zod';
import { waitUntil } from '#local-stack';
import { defineCache } from '../../core/definition.js';
import { StampedeCache } from '../../stampede-cache.js';
import { EACH_ADAPTER, useDifferential } from '../../testing/differential.js';
import { classCodec } from '../../values/codecs.js';
import { Cached, Loads } from '../decorators.js';

class User {
  first = 'Ada';
  joined = new Date(0);
  @Transform(({ value }) => value / 100) balance = 250;
  @Exclude() passwordHash = 'secret';
  @Expose({ groups: ['admin'] }) email = 'secret@shop.test';
  @Expose() get greeting() {
    return `Hello ${this.first}`;
  }
}

const bare = defineCache({ name: 'bare', fresh: '10m' });
const coded = defineCache({ name: 'coded', fresh: '10m', codec: classCodec([User]) });
const ADD_CODEC = /is an instance of User, .* Add codec: classCodec\(\[User\]\)/;
const { apps, expectSame, expectRefusal } = useDifferential();

const mapping = (change: (body: any, request: any) => unknown) => ({
  intercept: (context: any, next: any) =>
    next.handle().pipe(map((body) => change(body, context.getArgs()[0]))),
});
const intercepting =
  (...interceptors: unknown[]) =>
  (app: any) =>
    app.useGlobalInterceptors(...interceptors);
const classSerializer = () => new ClassSerializerInterceptor(new Reflector());
const fastifyOf = (app: any) => app.getHttpAdapter().getInstance();

const returning =
  (definition: unknown, make: () => unknown, configure?: (app: any) => unknown, ...more: any[]) =>
  (cached: any) => {
    @Controller()
    class Route {
      @Get() @cached(definition) get() {
        return make();
      }
    }
    const descriptor = Object.getOwnPropertyDescriptor(Route.prototype, 'get')!;
    for (const decorate of more) decorate(Route.prototype, 'get', descriptor);
    Object.defineProperty(Route.prototype, 'get', descriptor);
    return { controllers: [Route], configure };
  };

class ByRole extends ClassSerializerInterceptor {
  override getContextOptions(context: any) {
    return { groups: [context.getArgs()[0].headers['x-role'] ?? 'guest'] };
  }
}

const wrapJson = (change: (body: any) => unknown) => (app: any) =>
  app.use((_: unknown, response: any, next: () => void) => {
    const { json } = response;
    response.json = (body: unknown) => json.call(response, change(body));
    next();
  });

const BY_CLASS: [string, string[], (app: any) => unknown][] = [
  ["the app's own interceptor", EACH_ADAPTER, intercepting(mapping((b) => instanceToPlain(b)))],
  ['a subclass of the serializer', EACH_ADAPTER, intercepting(new ByRole(new Reflector()))],
  [
    'a reply serializer',
    ['Fastify'],
    (app) =>
      fastifyOf(app).setReplySerializer((body: any) => JSON.stringify(instanceToPlain(body))),
  ],
  [
    'a preSerialization hook',
    ['Fastify'],
    (app) =>
      fastifyOf(app).addHook('preSerialization', async (_: any, __: any, body: any) =>
        instanceToPlain(body),
      ),
  ],
  ['a wrapper of res.json', ['Express'], wrapJson((body) => instanceToPlain(body))],
  [
    'a json replacer',
    ['Express'],
    (app) =>
      app.set('json replacer', (_: string, value: any) =>
        value instanceof User ? instanceToPlain(value) : value,
      ),
  ],
];

const dropHash = (body: any) => (Reflect.deleteProperty(body, 'passwordHash'), body);
const BY_NAME: [string, string[], (app: any) => unknown, ...unknown[]][] = [
  ['an interceptor that changes the body', EACH_ADAPTER, intercepting(mapping(dropHash))],
  [
    'a reply serializer that changes the body',
    ['Fastify'],
    (app) => fastifyOf(app).setReplySerializer((body: any) => JSON.stringify(dropHash(body))),
  ],
  [
    'a preSerialization hook that changes the body',
    ['Fastify'],
    (app) =>
      fastifyOf(app).addHook('preSerialization', async (_: any, __: any, b: any) => dropHash(b)),
  ],
  [
    'an onSend hook',
    ['Fastify'],
    (app) =>
      fastifyOf(app).addHook('onSend', async (_: any, __: any, text: unknown) =>
        typeof text === 'string' ? text.replace('secret', '') : text,
      ),
  ],
  [
    'a response schema',
    ['Fastify'],
    () => {},
    RouteSchema({ response: { 200: { type: 'object', properties: { id: { type: 'number' } } } } }),
  ],
  ['a wrapper of res.json that changes the body', ['Express'], wrapJson(dropHash)],
  [
    'a decorator above @Cached',
    EACH_ADAPTER,
    () => {},
    (_: unknown, __: unknown, descriptor: PropertyDescriptor) => {
      const inner = descriptor.value;
      descriptor.value = async function (this: unknown, ...args: unknown[]) {
        return dropHash(await inner.apply(this, args));
      };
      for (const key of Reflect.getMetadataKeys(inner)) {
        Reflect.defineMetadata(key, Reflect.getMetadata(key, inner), descriptor.value);
      }
    },
  ],
];

describe.each(EACH_ADAPTER)('on %s', (adapter) => {
  const here = <Row extends [string, string[], ...unknown[]]>(rows: Row[]) =>
    rows.filter(([, adapters]) => adapters.includes(adapter));
  async function expectHidden(build: Parameters<typeof expectSame>[1]) {
    const [answer] = await expectSame(adapter, build, '/');
    expect(answer).toMatchObject({ status: 200, tier: 'redis' });
    expect(answer!.text).not.toContain('secret');
    return JSON.parse(answer!.text);
  }

  describe.each(here(BY_CLASS))('a field that is hidden by %s', (_, __, configure) => {
    test('stays hidden with a codec, and getters are there', async () => {
      const body = await expectHidden(returning(coded, () => new User(), configure));
      expect(body).toMatchObject({ greeting: 'Hello Ada', balance: 2.5 });
    });

    test('fails the load without one, at any depth', async () => {
      const build = returning(bare, () => ({ rows: [new User()] }), configure);
      await expectRefusal(adapter, build, '/', ADD_CODEC);
    });
  });

  for (const [name, , configure, ...decorators] of here(BY_NAME)) {
    test(`a plain field that is hidden by ${name} stays hidden`, async () => {
      const row = () => ({ id: 1, passwordHash: 'secret' });
      expect(await expectHidden(returning(bare, row, configure, ...decorators))).toHaveProperty(
        'id',
      );
    });
  }

  test('a class serializer that cannot run twice needs a codec', async () => {
    const typed = [UseInterceptors(ClassSerializerInterceptor), SerializeOptions({ type: User })];
    const build = (definition: unknown) =>
      returning(definition, () => new User(), undefined, ...typed);
    await expectRefusal(adapter, build(bare), '/', ADD_CODEC);
    expect(await expectHidden(build(coded))).toHaveProperty('balance', 2.5);
  });

  test('a field that the serializer shows to an admin is not shown to the next user', async () => {
    const role = new AsyncLocalStorage<string>();
    class Contact {
      @Transform(({ value }) => (role.getStore() === 'admin' ? value : '***')) phone = '555-0100';
    }
    const configure = (app: any) =>
      app
        .use(({ headers }: any, _: unknown, next: () => void) => role.run(headers.from, next))
        .useGlobalInterceptors(classSerializer());
    const cached = (definition: any) => Cached(definition, { audience: 'everyone' });
    const build = returning(bare, () => new Contact(), configure);
    const { http } = await apps.start({ adapter, ...build(cached) });
    await http.get('/').set({ from: 'admin' });
    expect((await http.get('/').set({ from: 'user' })).text).not.toContain('555');
  });

  test('a schema serializer hides what it did', async () => {
    const schema = z.object({ greeting: z.string() });
    const strict = [
      UseInterceptors(StandardSchemaSerializerInterceptor),
      SerializeOptions({ schema }),
    ];
    await expectHidden(returning(coded, () => new User(), undefined, ...strict));
  });

  test('each role sees its own fields of one cached entity', async () => {
    const build = returning(coded, () => new User(), intercepting(new ByRole(new Reflector())));
    const answers = await expectSame(adapter, build, ['/', { 'x-role': 'admin' }], '/');
    expect(answers.map(({ text }) => text.includes('shop.test'))).toEqual([true, false]);
  });

  test("after a service's getOrLoad, the class serializer still has the class", async () => {
    const build = (definition: any) => () => {
      @Controller()
      class Users {
        constructor(private readonly cache: StampedeCache) {}
        @Get() get() {
          return this.cache.getOrLoad(definition, undefined, () => new User());
        }
      }
      return { controllers: [Users], configure: intercepting(classSerializer()) };
    };
    await expectRefusal(adapter, build(bare), '/', ADD_CODEC);
    const [answer] = await expectSame(adapter, build(coded), '/');
    expect(answer!.text).toMatch(/^(?!.*secret).*Hello Ada/);
  });

  test('a warmed entity is sent as its route would send it', async () => {
    const codec = classCodec<User>([User]);
    const warmed = defineCache({ name: 'warmed', fresh: '10m', warm: [undefined], codec });
    @Injectable()
    class Users {
      @Loads(warmed) find() {
        return new User();
      }
    }
    const { http, cache } = await apps.start({
      adapter,
      providers: [Users],
      ...returning(
        warmed,
        () => 'not warmed',
        intercepting(classSerializer()),
      )((definition: any) => Cached(definition, { audience: 'everyone' })),
    });
    await waitUntil(() => cache.peek(warmed, undefined) !== undefined, 'the warmer');
    await http.get('/').expect(200, /^(?!.*secret).*Hello Ada/);
  });

  test('an instance that only JSON.stringify sees needs no codec', async () => {
    const [answer] = await expectSame(
      adapter,
      returning(bare, () => [new User()]),
      '/',
    );
    expect(answer).toMatchObject({ status: 200, tier: 'redis' });
  });

  test('such an entry is refused to a request whose serializer could tell', async () => {
    const hide = (app: any) =>
      adapter === 'Express'
        ? app.use((request: any, response: any, next: any) =>
            request.headers['x-guest']
              ? wrapJson((body) => instanceToPlain(body))({
                  use: (f: any) => f(request, response, next),
                })
              : next(),
          )
        : fastifyOf(app).addHook('onRequest', async (request: any, reply: any) => {
            if (request.headers['x-guest'])
              reply.serializer((b: any) => JSON.stringify(instanceToPlain(b)));
          });
    const cached = (definition: any) => Cached(definition, { audience: 'everyone' });
    const { http } = await apps.start({
      adapter,
      ...returning(bare, () => new User(), hide)(cached),
    });
    await http.get('/').expect(200, /secret/);
    await http.get('/').set('x-guest', '1').expect(500);
  });

  test.each<[string, () => unknown]>([
    ['text', () => '<p>Crème</p>'.repeat(200)],
    ['empty text', () => ''],
    ['a number', () => 0],
    ['false', () => false],
    ['null', () => null],
    ['nothing', () => undefined],
    ['a Buffer', () => Buffer.from('bytes')],
    ['an Observable', () => of({ a: 1 }, { a: 2 })],
    ['a field named __proto__', () => JSON.parse('{"__proto__":{"a":1}}')],
    ['a Date, a Map and NaN', () => ({ at: new Date(0), map: new Map([[1, 2]]), mean: NaN })],
    ['promises in a list', () => [Promise.resolve(1)]],
  ])('%s is sent as it was', async (_, make) => {
    const [answer] = await expectSame(adapter, returning(bare, make), '/');
    expect(answer).toMatchObject({ status: 200, tier: 'redis' });
  });

  test('an interceptor is given a Date, a bigint and a Set as they were', async () => {
    const row = () => ({ at: new Date(5), id: 2n ** 70n, tags: new Set(['a']) });
    const format = mapping(({ at, id, tags }) => [at.getTime(), String(id + 1n), [...tags]]);
    const [answer] = await expectSame(adapter, returning(bare, row, intercepting(format)), '/');
    expect(answer).toMatchObject({ text: '[5,"1180591620717411303425",["a"]]', tier: 'redis' });
  });

  test('a view is never given an instance that has lost its class', async () => {
    const view = (rows: unknown) => instanceToPlain(rows);
    const build = (cached: any) =>
      returning(bare, () => [new User()])((each: any) => cached(each, { view }));
    await expectRefusal(adapter, build, '/', ADD_CODEC);
  });

  test('a decimal behind an interceptor needs a codec, and then comes back as itself', async () => {
    class Decimal {
      readonly #text: string;
      constructor(text: string) {
        this.#text = text;
      }
      toJSON() {
        return this.#text;
      }
    }
    const format = intercepting(
      mapping(({ price, note }) => [price instanceof Decimal, price, note === undefined]),
    );
    const row = () => ({ price: new Decimal('1.50'), note: undefined });
    await expectRefusal(adapter, returning(bare, row, format), '/', /classCodec\(\[Decimal\]\)/);
    const priced = defineCache({ name: 'priced', fresh: '10m', codec: classCodec([Decimal]) });
    expect(await expectHidden(returning(priced, row, format))).toEqual([true, '1.50', true]);
  });

  test("a codec that would reshape the route's body is refused", async () => {
    const codec = {
      encode: (body: object) => body,
      decode: (json: object) => Object.assign(new User(), json),
    };
    const shaped = defineCache({ name: 'shaped', fresh: '10m', codec });
    await expectRefusal(
      adapter,
      returning(shaped, () => ({ a: 1 })),
      '/',
      /codec does not give back/,
    );
  });

  test('a file is refused, and closed', async () => {
    const streams: { destroyed: boolean }[] = [];
    const file = () => {
      const stream = createReadStream('package.json');
      streams.push(stream);
      return new StreamableFile(stream);
    };
    await expectRefusal(adapter, returning(bare, file), '/', /StreamableFile.* Return plain data/);
    expect(new Set(streams.map(({ destroyed }) => destroyed))).toEqual(new Set([true]));
  });
});

test('a handler that reaches its response through the request is refused', async () => {
  const build = (cached: any) => {
    @Controller()
    class Counted {
      @Get() @cached(bare, { audience: () => 'a' }) get(@Req() { res }: any) {
        res.status(503).set('x-total-count', '1');
        return [];
      }
    }
    return { controllers: [Counted] };
  };
  await expectRefusal('Express', build, '/', /changed its response's status or headers/);
});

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
import { Source } from '../../testing/source.js';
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
const coded = defineCache({ name: 'coded', fresh: '10m', codec: classCodec({ User }) });
const ADD_CODEC = /is an instance of User, .* codec: classCodec\(\{ User \}\)/;
const { apps, expectSame, expectUncached } = useDifferential();

const forEveryone = (definition: any) => Cached(definition, { audience: 'everyone' });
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
    'an adapter of its own',
    EACH_ADAPTER,
    (app) => {
      const adapter = app.getHttpAdapter();
      const reply = adapter.reply.bind(adapter);
      adapter.reply = (response: any, body: any, status: any) =>
        reply(response, dropHash(body), status);
    },
  ],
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

    test('stays hidden without one, at any depth, and is not cached', async () => {
      const build = returning(bare, () => ({ rows: [new User()] }), configure);
      expect((await expectUncached(adapter, build, '/', ADD_CODEC)).text).not.toContain('secret');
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

  test('a class serializer with a type runs once on each answer', async () => {
    const typed = [UseInterceptors(ClassSerializerInterceptor), SerializeOptions({ type: User })];
    const build = (definition: unknown) =>
      returning(definition, () => new User(), undefined, ...typed);
    await expectUncached(adapter, build(bare), '/', ADD_CODEC);
    expect(await expectHidden(build(coded))).toHaveProperty('balance', 2.5);
  });

  describe('a field that depends on who asks', () => {
    const role = new AsyncLocalStorage<string>();
    const masked = (value: string) => (role.getStore() === 'admin' ? value : '***');
    class Contact {
      @Transform(({ value }) => masked(value)) phone = '555-0100';
    }
    class SelfMasking {
      phone = '555-0100';
      toJSON() {
        return { phone: masked(this.phone) };
      }
    }
    const codec = classCodec({ Contact, SelfMasking });
    const contacts = defineCache({ name: 'contacts', fresh: '10m', codec });

    test.each([
      ['a @Transform and no codec', bare, Contact, [classSerializer()]],
      ['a @Transform and a codec', contacts, Contact, [classSerializer()]],
      ['a toJSON and no codec', bare, SelfMasking, []],
      ['a toJSON and a codec', contacts, SelfMasking, []],
    ])(
      "with %s, is not an admin's for the next user",
      async (_, definition, Type, interceptors) => {
        const configure = (app: any) =>
          app
            .use(({ headers }: any, _: unknown, next: () => void) => role.run(headers.from, next))
            .useGlobalInterceptors(...interceptors);
        const build = returning(definition, () => new Type(), configure);
        const asks = ['admin', 'user'].map((from): any => ['/', { from }]);
        const answers = await expectSame(adapter, build, ...asks);
        expect(answers.map(({ text }) => JSON.parse(text).phone)).toEqual(['555-0100', '***']);
        expect(answers[0]!.tier).toBe(definition === bare ? undefined : 'redis');
      },
    );
  });

  test('a field that a new release excludes is not served from an old entry', async () => {
    const release = async (excludes: boolean) => {
      class Member {
        email = 'secret';
      }
      if (excludes) Exclude()(Member.prototype, 'email');
      const definition = defineCache({
        name: 'member',
        fresh: '10m',
        codec: classCodec({ Member }),
      });
      const build = returning(definition, () => new Member(), intercepting(classSerializer()));
      return (await apps.start({ adapter, ...build(forEveryone) })).http;
    };
    await (await release(false)).get('/').expect(200, { email: 'secret' });
    await (await release(true)).get('/').expect('cache-status', /hit/).expect(200, {});
  });

  test('a @Transform may return a promise, and an interceptor may do nothing', async () => {
    class Lazy {
      @Transform(({ value }) => Promise.resolve(value)) owner = 'a';
    }
    const configure = intercepting(
      mapping((body) => body),
      classSerializer(),
    );
    const build = returning(bare, () => [new Lazy()], configure);
    expect(await expectUncached(adapter, build, '/', /classCodec/)).toHaveProperty('status', 200);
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
    const { http } = await apps.start({ adapter, ...build(bare)() });
    await http.get('/').expect(500); // A documented refusal of getOrLoad.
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
      ...returning(warmed, () => 'not warmed', intercepting(classSerializer()))(forEveryone),
    });
    await waitUntil(() => cache.peek(warmed, undefined) !== undefined, 'the warmer');
    await http.get('/').expect(200, /^(?!.*secret).*Hello Ada/);
  });

  test('an instance needs a codec to be cached, though only JSON.stringify sees it', async () => {
    await expectUncached(
      adapter,
      returning(bare, () => [new User()]),
      '/',
      ADD_CODEC,
    );
  });

  test.each([bare, coded])(
    "one request's own serializer changes no other answer",
    async (definition) => {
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
      const build = returning(definition, () => new User(), hide);
      const answers = await expectSame(adapter, build, '/', ['/', { 'x-guest': '1' }], '/');
      expect(answers.map(({ text }) => text.includes('passwordHash'))).toEqual([true, false, true]);
    },
  );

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
    const build = returning(bare, () => [new User()]);
    const { http, uncached } = await apps.start({
      adapter,
      ...build((each: any) => Cached(each, { audience: 'everyone', view })),
    });
    for (let count = 0; count < 2; count++)
      await http.get('/').expect(200, /^(?!.*secret).*Hello Ada/);
    expect(uncached).toEqual([expect.stringMatching(ADD_CODEC), uncached[0]]);
  });

  test("an interceptor is given the handler's Date, though the warmer has stored its text", async () => {
    const warmed = defineCache<void, any>({ name: 'warmed', fresh: '10m', warm: [undefined] });
    const row = () => ({ at: new Date(5) });
    @Injectable()
    class Rows {
      @Loads(warmed) find() {
        return row();
      }
    }
    const start = async (configure?: (app: any) => unknown) => {
      const options = returning(warmed, row, configure)(forEveryone);
      const { http, cache } = await apps.start({ adapter, providers: [Rows], ...options });
      await waitUntil(() => cache.peek(warmed, undefined), 'the warmer');
      return http;
    };
    await (
      await start(intercepting(mapping(({ at }) => [at.getTime()])))
    )
      .get('/')
      .expect(200, [5]);
    await (await start()).get('/').expect('cache-status', /hit/).expect(200, /1970/);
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
    await expectUncached(adapter, returning(bare, row, format), '/', /classCodec\(\{ Decimal \}\)/);
    const priced = defineCache({ name: 'priced', fresh: '10m', codec: classCodec({ Decimal }) });
    expect(await expectHidden(returning(priced, row, format))).toEqual([true, '1.50', true]);
  });

  test("a codec that would reshape the route's body is not used", async () => {
    const codec = {
      encode: (body: object) => body,
      decode: (json: object) => Object.assign(new User(), json),
    };
    const shaped = defineCache({ name: 'shaped', fresh: '10m', codec });
    await expectUncached(
      adapter,
      returning(shaped, () => ({ a: 1 })),
      '/',
      /codec does not give back/,
    );
  });

  test('each caller gets a file of its own', async () => {
    const build = returning(bare, () => new StreamableFile(createReadStream('package.json')));
    const { text } = await expectUncached(
      adapter,
      build,
      '/',
      /StreamableFile.* Return plain data/,
    );
    expect(text).toContain('marketplace-catalog');
  });

  test('a file that a refresh has opened for nobody is closed', async () => {
    const lasting = defineCache({ name: 'lasting', fresh: '10m', staleUntil: '1h' });
    const source = new Source(['rows']);
    const { http, cache } = await apps.start({
      adapter,
      ...returning(lasting, source.load)(forEveryone),
    });
    await http.get('/');
    await cache.expire(lasting, undefined);
    const stream = createReadStream('package.json');
    source.value = new StreamableFile(stream);
    const gate = source.pauseNext();
    await http.get('/').expect(200, ['rows']);
    gate.open();
    await waitUntil(() => stream.destroyed, 'the file to close');
  });
});

test('a handler that reaches its response through the request runs for each request', async () => {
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
  await expectUncached('Express', build, '/', /changed its response's status or headers/);
});

test.each<[string, (text: string) => string]>([
  ['says nothing', () => ''],
  ['names the hooks otherwise', (text) => text.replaceAll('(preSerialization)', '<before JSON>')],
  ['gives each hook a line', (text) => text.replaceAll('","', '"]\n(preSerialization) "')],
])("a hook that redacts a body still runs if Fastify's printRoutes %s", async (_, reword) => {
  const configure = (app: any) => {
    const fastify = fastifyOf(app);
    const print = fastify.printRoutes.bind(fastify);
    fastify.printRoutes = (options: object) => reword(print(options));
    fastify.addHook('preSerialization', async (_: any, __: any, body: any) => dropHash(body));
  };
  const build = returning(bare, () => ({ id: 1, passwordHash: 'secret' }), configure);
  expect(await expectSame('Fastify', build, '/')).toMatchObject([
    { text: '{"id":1}', tier: 'redis' },
  ]);
});

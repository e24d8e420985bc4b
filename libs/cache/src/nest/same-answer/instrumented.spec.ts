import { startRedis, type RedisServer } from '#local-stack';
import { inProcess } from '../../testing/in-process.js';

let redis: RedisServer;
beforeAll(async () => void (redis = await startRedis()));
afterAll(() => redis.stop());

/** In a process of its own, since the SDK patches modules as they load. Its transport sends nothing. */
test.each(['express', 'fastify'])(
  "under Sentry's SDK and nestjs-cls on %s, answers are the same",
  async (adapter) => {
    const program = `
    const Sentry = await import('@sentry/nestjs');
    const reports = [];
    Sentry.init({
      dsn: 'http://key@127.0.0.1:1/1',
      tracesSampleRate: 1,
      transport: () => ({ send: async (report) => (reports.push(report), {}), flush: async () => true }),
    });
    const { SentryGlobalFilter, SentryModule } = await import('@sentry/nestjs/setup');
    const { Controller, Get, Module, Param, ParseIntPipe } = await import('@nestjs/common');
    const { APP_FILTER, NestFactory } = await import('@nestjs/core');
    const { ExpressAdapter, FastifyAdapter } = await import('@nestjs/platform-${adapter}');
    const { ClsModule, ClsServiceManager } = await import('nestjs-cls');
    const { Cached, StampedeCacheModule } = await import('#cache');

    const item = defineCache({ name: 'item', key: ({ id }) => [id], fresh: '1m' });
    const setup = (cls, { headers }) => cls.set('tenant', headers.from);
    async function start(...decorators) {
      class Items {
        find(id) {
          if (id === 0) throw new RangeError('the own error');
          return { id, tenant: ClsServiceManager.getClsService().get('tenant') };
        }
      }
      Param('id', ParseIntPipe)(Items.prototype, 'find', 0);
      const descriptor = Object.getOwnPropertyDescriptor(Items.prototype, 'find');
      const decorated = Reflect.decorate([Get(':id'), ...decorators], Items.prototype, 'find', descriptor);
      Object.defineProperty(Items.prototype, 'find', decorated);
      Controller()(Items);
      class Root {}
      Module({
        imports: [
          SentryModule.forRoot(),
          ClsModule.forRoot({ middleware: { mount: true, setup } }),
          StampedeCacheModule.forRoot({ redis: input, namespace: '${adapter}', redisTimeoutMs: 10000 }),
        ],
        controllers: [Items],
        providers: [{ provide: APP_FILTER, useClass: SentryGlobalFilter }],
      })(Root);
      const app = await NestFactory.create(Root, new (ExpressAdapter ?? FastifyAdapter)(), { logger: false });
      await app.listen(0, '127.0.0.1');
      return app;
    }
    const cached = Cached(item, { audience: ({ headers }) => headers.from });
    const [plain, one, other] = [await start(), await start(cached), await start(cached)];
    const [answers, statuses] = [[], []];
    for (const app of [plain, one, one, other]) {
      const url = await app.getUrl();
      const get = (path, from) => fetch(url + path, { headers: { from } });
      const responses = [await get('/1', 'a'), await get('/1', 'b'), await get('/x', 'a'), await get('/0', 'a')];
      answers.push(await Promise.all(responses.map(async (each) => [each.status, await each.text()])));
      statuses.push(responses[0].headers.get('cache-status'));
    }
    await Promise.all([plain, one, other].map((app) => app.close()));
    await Sentry.close(5000);
    const reported = JSON.stringify(reports);
    print({
      answers,
      statuses,
      wrapsHandlers: reported.includes('"nestjs.callback"'),
      hasOwnError: reported.includes('"type":"RangeError","value":"the own error"'),
    });`;
    const { answers, statuses, ...reported } = await inProcess(program, redis.url);
    expect(answers[0].map(([status]: number[]) => status)).toEqual([200, 200, 400, 500]);
    expect(answers[0][1][1]).toBe('{"id":1,"tenant":"b"}');
    expect(answers).toEqual(answers.map(() => answers[0]));
    expect(statuses).toEqual([
      null,
      ...[/miss/, /hit/, /redis/].map((each) => expect.stringMatching(each)),
    ]);
    expect(reported).toEqual({ wrapsHandlers: true, hasOwnError: true });
  },
);

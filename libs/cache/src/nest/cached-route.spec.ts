import { AsyncLocalStorage } from 'node:async_hooks';
import { get } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import { jest } from '@jest/globals';
import {
  Controller,
  ForbiddenException,
  Get,
  Header,
  NotFoundException,
  Param,
  Query,
  UseGuards,
} from '@nestjs/common';
import { z } from 'zod';
import { waitUntil } from '#local-stack';
import { defineCache } from '../core/definition.js';
import { times } from '../testing/fleet.js';
import { ADAPTERS, useNestApps } from '../testing/nest-app.js';
import { Source } from '../testing/source.js';
import { Cached } from './decorators.js';
import { LoadSignal } from './load-signal.js';

const query = z.object({
  window: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['7d', '24h']))
    .default('7d'),
  limit: z.coerce.number().int().min(1).max(100).default(20),
});
type RankingQuery = z.output<typeof query>;

const ranking = defineCache<{ window: string }, any>({
  name: 'ranking',
  key: ({ window }) => [window],
  fresh: '10m',
  staleUntil: '1h',
});
const item = defineCache<{ id: string }>({ name: 'item', key: ({ id }) => [id], fresh: '1m' });
const offer = defineCache<{ ms: string }, string>({
  name: 'offer',
  key: ({ ms }) => [ms],
  fresh: '10m',
  staleUntil: '1h',
  lifetime: Number,
});
const member = {
  canActivate: (context: any) => context.getArgs()[0].headers['x-user'] !== undefined,
};
const ROWS = times(100, (rank) => ({ rank, name: `Category ${rank} `.repeat(5) }));

let source: Source;

@Controller()
class Shop {
  @Get('ranking')
  @Cached(ranking, {
    audience: 'everyone',
    public: true,
    viewInputs: ['limit'],
    view: (rows: any, { limit }: RankingQuery) => rows.slice(0, limit),
  })
  ranking(@Query({ schema: query }) _query: RankingQuery) {
    return source.load();
  }

  @Get('items/:id')
  @Cached(item, { audience: 'everyone', public: true })
  item(@Param('id') _id: string) {
    return source.load();
  }

  @Get('offers/:ms')
  @Cached(offer, { audience: 'everyone', public: true })
  offer(@Param('ms') ms: string) {
    return ms;
  }

  @Get('members/:id')
  @UseGuards(member)
  @Cached(item, { audience: 'everyone', public: true })
  guarded(@Param('id') _id: string) {
    return source.load();
  }

  @Get('labelled/:id')
  @Header('X-Label', 'kept')
  @Header('Cache-Control', 'no-store')
  @Cached(item, { audience: 'everyone' })
  labelled(@Param('id') _id: string) {
    return source.load();
  }
}

const apps = useNestApps();
beforeEach(() => void (source = new Source(ROWS)));
afterEach(() => void jest.restoreAllMocks());

describe.each(Object.keys(ADAPTERS) as (keyof typeof ADAPTERS)[])('on %s', (adapter) => {
  const start = (options = {}) => apps.start({ adapter, controllers: [Shop], ...options });

  test('1,000 tracking parameters, 100 limits and spelled-out defaults add no load and no key', async () => {
    const { url } = await start();
    const rows = async (search: string) => (await fetch(`${url}/ranking?${search}`)).json();
    for (let i = 0; i < 1000; i++) await rows(`utm_source=${i}`);
    for (let limit = 1; limit <= 100; limit++) {
      expect(await rows(`limit=${limit}`)).toEqual(ROWS.slice(0, limit));
    }
    expect(await rows('limit=20&window=7D')).toEqual(ROWS.slice(0, 20));
    expect([source.loads, (await apps.keys()).length]).toEqual([1, 1]);
  });

  test("a request that its schema refuses gets the app's own 400, warm or cold", async () => {
    const { http } = await start();
    await http.get('/ranking?limit=0').expect(400);
    await http.get('/ranking').expect(200);
    await http.get('/ranking?limit=0').expect(400);
    expect(source.loads).toBe(1);
  });

  test('a CDN may keep an answer only within its lifetime', async () => {
    const { http } = await start();
    await http.get('/offers/600000').expect('cache-control', 'public, max-age=5');
    await http.get('/offers/4000').expect('cache-control', 'no-cache');
  });

  test('a miss, a near hit and a Redis hit say so, and agree on the ETag', async () => {
    const [a, b] = [await start(), await start()];
    const answers = [];
    for (const { http } of [a, a, b]) answers.push((await http.get('/ranking')).headers);
    expect(answers.map((headers) => headers['cache-status'])).toEqual([
      'StampedeCache; fwd=miss',
      expect.stringMatching(/^StampedeCache; hit; ttl=\d+; detail=near$/),
      expect.stringMatching(/^StampedeCache; hit; ttl=\d+; detail=redis$/),
    ]);
    for (const headers of answers) {
      expect(headers).toMatchObject({
        etag: answers[0]!.etag,
        'cache-control': 'public, max-age=5',
        'content-type': 'application/json; charset=utf-8',
        vary: 'Accept-Encoding',
      });
    }
    const known = { 'If-None-Match': `"other", ${answers[0]!.etag}`, 'Cache-Control': 'no-cache' };
    await b.http.get('/ranking').set(known).expect(304, '');
    await b.http.get('/ranking?limit=3').set(known).expect(200);
  });

  test.each([
    ['gzip, deflate, br, zstd', 'br'],
    ['GZIP', 'gzip'],
    ['br;q=0, gzip;q=0.5', 'gzip'],
    ['identity', undefined],
  ])('Accept-Encoding "%s" gives %s, on a miss and on a hit', async (accepted, encoding) => {
    const { http } = await start();
    for (let i = 0; i < 2; i++) {
      const { headers, body } = await http.get('/ranking').set('Accept-Encoding', accepted);
      expect([headers['content-encoding'], body]).toEqual([encoding, ROWS.slice(0, 20)]);
    }
  });

  test('hits in the same instant share work only if they ask for the same thing', async () => {
    const { http } = await start();
    const { etag } = (await http.get('/ranking')).headers;
    await http.get('/ranking').set('If-None-Match', etag!).expect(304);
    await http.get('/ranking').expect(200).expect('content-encoding', 'gzip');
    await http.get('/ranking').set('Accept-Encoding', 'br').expect('content-encoding', 'br');
    await http.get('/ranking').expect(200, ROWS.slice(0, 20));
    await http.get('/ranking?limit=1').expect(200, ROWS.slice(0, 1));
    await http.get('/ranking').expect(200, ROWS.slice(0, 20));
  });

  test('HEAD sends the headers of GET and no body', async () => {
    const { http } = await start();
    const [miss, full, hit] = [
      await http.head('/ranking').set('Accept-Encoding', 'gzip'),
      await http.get('/ranking').set('Accept-Encoding', 'gzip'),
      await http.head('/ranking').set('Accept-Encoding', 'gzip'),
    ];
    for (const { headers, text } of [miss, hit]) {
      expect([headers.etag, headers['content-length'], text]).toEqual([
        full.headers.etag,
        full.headers['content-length'],
        undefined,
      ]);
    }
  });

  test('HEAD with a matching If-None-Match gets 304', async () => {
    const { http } = await start();
    const { etag } = (await http.get('/ranking')).headers;
    await http.head('/ranking').set('If-None-Match', etag!).expect(304).expect('etag', etag!);
  });

  test('the first caller hangs up, and the others still get the value', async () => {
    const { http, url, app } = await start();
    const gate = source.pauseNext();
    const hungUp = new Promise((resolve) =>
      app.getHttpServer().once('connection', (socket: any) => socket.once('close', resolve)),
    );
    const first = get(`${url}/items/1`).on('error', () => {});
    await gate.reached;
    const others = Promise.all(times(5, () => http.get('/items/1')));
    first.destroy();
    await hungUp;
    gate.open();
    expect((await others).map(({ body }) => body)).toEqual(times(5, () => ROWS));
    expect(source.loads).toBe(1);
  });

  test('a guard refuses a stranger even when the answer is cached', async () => {
    const { http } = await start();
    await http.get('/members/1').set('x-user', 'a').expect(200);
    await http.get('/members/1').expect(403);
    await http
      .get('/members/1')
      .set('x-user', 'a')
      .expect('cache-control', /^private/);

    const guardedGlobally = await start({ configure: (app: any) => app.useGlobalGuards(member) });
    await guardedGlobally.http.get('/items/1').set('x-user', 'a').expect(200);
    await guardedGlobally.http.get('/items/1').expect(403);
  });

  test('hits keep the headers of CORS, middleware and @Header, and middleware can refuse them', async () => {
    const { http } = await start({
      configure(app: any) {
        app.enableCors({ origin: [/shop/] });
        app.use((request: any, response: any, next: () => void) => {
          response.setHeader('x-seen', 'yes');
          if (!request.headers['x-blocked']) return next();
          response.statusCode = 429;
          response.end();
        });
      },
    });
    for (let i = 0; i < 2; i++) {
      expect((await http.get('/items/1').set('Origin', 'https://shop.test')).headers).toMatchObject(
        {
          'access-control-allow-origin': 'https://shop.test',
          vary: 'Origin, Accept-Encoding',
          'x-seen': 'yes',
          'cache-control': 'no-cache',
        },
      );
      await http.get('/labelled/1').expect('x-label', 'kept').expect('cache-control', 'no-store');
    }
    await http.get('/items/1').set('x-blocked', '1').expect(429);
  });

  test("a 404 is cached with the handler's words, and other 4xx errors are not", async () => {
    const { http } = await start();
    source.error = new NotFoundException('No such item.');
    for (let i = 0; i < 2; i++) await http.get('/items/1').expect(404, /No such item/);
    expect(source.loads).toBe(1);
    source.error = new ForbiddenException();
    for (let i = 0; i < 2; i++) await http.get('/items/2').expect(403);
    expect(source.loads).toBe(3);
  });

  test('a wait that is too long is a 503 with Retry-After, which names no definition', async () => {
    const { http, clock } = await start({ cache: { policies: { item: { maxWait: '1s' } } } });
    const gate = source.pauseNext();
    const answer = http.get('/items/1').then((response) => response);
    await gate.reached;
    const { status, headers, text } = (await waitUntil(() => {
      clock.advance(1000);
      return Promise.race([answer, setImmediate()]);
    }, 'the answer')) as Awaited<typeof answer>;
    gate.open();
    expect([status, headers['retry-after']]).toEqual([503, '1']);
    expect(text).not.toContain('item');
  });

  test('a hit does not serialize the body again', async () => {
    const { http } = await start();
    await http.get('/ranking');
    const stringify = jest.spyOn(JSON, 'stringify');
    await http.get('/ranking').expect(200);
    expect(stringify.mock.calls.filter(([value]) => value?.[0]?.rank === 0)).toEqual([]);
  });

  test('a stale answer is marked, and its refresh ends after the request has', async () => {
    const { http, cache } = await start();
    await http.get('/ranking');
    await cache.expire(ranking, { window: '7d' });
    source.value = ['new'];
    const gate = source.pauseNext();
    await http.get('/ranking').expect('cache-status', 'StampedeCache; hit; ttl=-1; detail=stale');
    gate.open();
    await waitUntil(async () => (await http.get('/ranking')).body[0] === 'new', 'the refresh');
    expect(source.loads).toBe(2);
  });
});

test("on Fastify, hits run the app's onSend and onResponse hooks, in the request's own context", async () => {
  const context = new AsyncLocalStorage();
  const seen: unknown[] = [];
  const { http } = await apps.start({
    controllers: [Shop],
    configure(app: any) {
      const fastify = app.getHttpAdapter().getInstance();
      fastify.addHook('onRequest', ({ query }: any, _: any, done: any) =>
        context.run(query.n, done),
      );
      fastify.addHook('onSend', async (_: any, reply: any) => {
        reply.header('x-context', context.getStore());
      });
      fastify.addHook('onResponse', async (_: any, reply: any) =>
        seen.push(reply.getHeader('etag')),
      );
    },
  });
  const { headers } = await http.get('/items/1?n=first');
  await Promise.all(times(20, (n) => http.get(`/items/1?n=${n}`).expect('x-context', `${n}`)));
  await waitUntil(() => seen.length === 21, 'the hooks');
  expect(new Set(seen)).toEqual(new Set([headers.etag]));
});

test.each(Object.keys(ADAPTERS) as (keyof typeof ADAPTERS)[])(
  "on %s, a handler gets its load's signal, which its timeout aborts",
  async (adapter) => {
    const signals: AbortSignal[] = [];
    @Controller()
    class Slow {
      @Get(':id')
      @Cached(item, { audience: 'everyone' })
      find(@Param('id') _id: string, @LoadSignal() signal: AbortSignal) {
        signals.push(signal);
        return new Promise(() => {});
      }
    }
    const { http, clock } = await apps.start({ adapter, controllers: [Slow] });
    const status = http.get('/a').then((response) => response.status);
    await waitUntil(() => signals.length > 0, 'the handler');
    expect(signals[0]!.aborted).toBe(false);
    clock.advance(30_000);
    expect([await status, signals[0]!.aborted]).toEqual([503, true]);
  },
);

import { ServerResponse } from 'node:http';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { jest } from '@jest/globals';
import { ClassSerializerInterceptor, Controller, Get, HttpCode, UseGuards } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import { waitUntil } from '#local-stack';
import { defineCache } from '../core/definition.js';
import { Cached } from '../nest/decorators.js';
import { times } from '../testing/fleet.js';
import { useNestApps } from '../testing/nest-app.js';

const menu = defineCache({ name: 'menu', fresh: '10m' });
const MENU = times(100, (rank) => `Crème brûlée ${rank}`);

@Controller()
class Cafe {
  @Get('open')
  @Cached(menu, { audience: 'everyone', public: true })
  open() {
    return MENU;
  }

  @Get('guarded')
  @UseGuards({ canActivate: () => true })
  @Cached(menu, { audience: 'everyone' })
  guarded() {
    return MENU;
  }

  @Get('copied')
  @HttpCode(203)
  @Cached(menu, { audience: 'everyone' })
  copied() {
    return MENU;
  }
}

const apps = useNestApps();
afterEach(() => void jest.restoreAllMocks());

/** Sends the requests down one connection, and returns each response once the server closes it. */
async function exchange(url: string, requests: string[]) {
  const socket = connect(Number(new URL(url).port), '127.0.0.1');
  socket.write(requests.join(''));
  const received = (await buffer(socket)).toString('latin1');
  return received.replaceAll(/^Date: .* GMT/gm, 'Date').split(/(?=HTTP\/1\.1 \d{3} )/);
}

describe.each(['/open', '/guarded'])('a repeated hit on %s', (path) => {
  const ask = (headers = '', line = `GET ${path} HTTP/1.1`) =>
    `${line}\r\nHost: cafe\r\n${headers}\r\n`;
  const closing = ask('Connection: close\r\n');

  async function start(configure?: (app: any) => unknown) {
    const cache = { redis: false as const, random: () => 0.5 };
    const { url, http, clock } = await apps.start({ controllers: [Cafe], cache, configure });
    const { headers } = await http.get(path).set('accept-encoding', 'gzip');
    return { url, clock, etag: headers.etag };
  }

  const startWithHook = (hook: (request: any, reply: any) => void) =>
    start((app) =>
      app
        .getHttpAdapter()
        .setOnRequestHook(async (request: any, reply: any) => hook(request, reply)),
    );

  test.each([
    ['plain', 200, () => ''],
    ['compressed', 200, () => 'Accept-Encoding: gzip\r\n'],
    ['unchanged', 304, (etag: string) => `If-None-Match: ${etag}\r\n`],
  ])('%s, has the bytes and the status of the first', async (_, status, headers) => {
    const statuses: number[] = [];
    const { url, etag } = await start((app) =>
      app.getHttpAdapter().setOnResponseHook(async (_: any, reply: any) => {
        statuses.push(reply.statusCode);
      }),
    );
    const responses = await exchange(url, [...times(5, () => ask(headers(etag))), closing]);

    expect(responses[0]).toMatch(`HTTP/1.1 ${status} `);
    expect(responses.slice(0, -1)).toEqual(times(5, () => responses[0]));
    await waitUntil(() => statuses.length === 7, 'the hooks');
    expect(statuses.slice(1, -1)).toEqual(times(5, () => status));
  });

  test('counts its time left down', async () => {
    const { url, clock } = await start();
    const timesLeft = async () =>
      (await exchange(url, [ask(), ask(), closing])).map((each) => /ttl=(\d+)/.exec(each)![1]);
    const before = await timesLeft();
    clock.advance(1000);
    expect(await timesLeft()).toEqual(before.map((seconds) => String(Number(seconds) - 1)));
  });

  test("has the app's own headers for its caller", async () => {
    const { url } = await start((app) => app.enableCors({ origin: true }));
    const origins = ['a', 'a', 'a', 'b', 'b'];
    const responses = await exchange(url, [
      ...origins.map((o) => ask(`Origin: ${o}\r\n`)),
      closing,
    ]);

    const allowed = responses.map((each) => /^access-control-allow-origin: (.*)/m.exec(each)?.[1]);
    expect(allowed).toEqual([...origins, undefined]);
    expect(responses[2]).toMatch('vary: Origin, Accept-Encoding');
  });

  test.each<[string, (reply: any, user: string) => unknown]>([
    ['header', (reply, user) => reply.header('x-user', user)],
    ["header on Node's response", (reply, user) => reply.raw.setHeader('x-user', user)],
    ['cookies', (reply, user) => reply.header('set-cookie', ['a=1', user])],
    ['status text', (reply, user) => (reply.raw.statusMessage = user)],
    ['trailer', (reply, user) => reply.trailer(user, async () => 'sum')],
  ])("never has another caller's %s", async (_, mark) => {
    const { url } = await startWithHook(({ headers }, reply) => {
      if (headers.from) mark(reply, headers.from);
    });
    const users = ['user-1', 'user-1', 'user-2', undefined];
    const requests = users.map((user) => ask(user && `From: ${user}\r\n`));
    const responses = await exchange(url, [...requests, closing]);
    expect(responses.map((each) => /user-\d/.exec(each)?.[0])).toEqual([...users, undefined]);
  });

  test("never has what a wrapper of every response's writeHead gave another", async () => {
    const { url } = await start();
    const original: any = Reflect.get(ServerResponse.prototype, 'writeHead');
    jest.spyOn(ServerResponse.prototype, 'writeHead').mockImplementation(function (
      this: any,
      ...args: any[]
    ) {
      return original.apply(this.setHeader('x-user', this.req.headers.from ?? 'nobody'), args);
    });
    const responses = await exchange(url, [ask('From: a\r\n'), ask('From: b\r\n'), closing]);
    expect(responses.map((each) => /^x-user: (.*)/m.exec(each)?.[1])).toEqual(['a', 'b', 'nobody']);
  });

  test("never has another server's keep-alive time", async () => {
    const seconds = [];
    for (const timeout of [72_000, 2000]) {
      const { url, etag } = await start((app) => (app.getHttpServer().keepAliveTimeout = timeout));
      const [first] = await exchange(url, [ask(`If-None-Match: ${etag}\r\n`), closing]);
      seconds.push(/timeout=(\d+)/.exec(first!)?.[1]);
    }
    expect(seconds).toEqual(['72', '2']);
  });

  test.each(['Date', 'Connection'])(
    'lacks %s only for the caller who had it removed',
    async (name) => {
      const { url } = await startWithHook(({ headers }, reply) => {
        if (headers.from) reply.raw.removeHeader(name);
      });
      const without = ask('From: a\r\n');
      const responses = await exchange(url, [without, ask(), without, closing]);
      expect(responses.map((each) => each.includes(`\n${name}`))).toEqual([
        false,
        true,
        false,
        true,
      ]);
    },
  );

  test('keeps a header that is not ASCII as the app gave it', async () => {
    const value = 'attachment; filename="Crème.json"';
    const { url } = await startWithHook((_, reply) => {
      reply.header('content-disposition', value);
    });
    const responses = await exchange(url, [ask(), ask(), closing]);
    expect(responses).toEqual(times(3, () => expect.stringContaining(value)));
  });

  test('closes the connection if the app asks for that', async () => {
    const { url } = await startWithHook((_, reply) => {
      reply.header('connection', 'close');
    });
    for (let count = 0; count < 3; count++) expect(await exchange(url, [ask()])).toHaveLength(1);
  });

  test('says so when the connection closes after it, and no other does', async () => {
    const { url } = await start((app) => (app.getHttpServer().maxRequestsPerSocket = 4));
    const connections = async (requests: string[]) =>
      (await exchange(url, requests)).map((response) => /^Connection: (.*)/m.exec(response)?.[1]);
    const [open, closed] = ['keep-alive', 'close'];

    expect(await connections([closing])).toEqual([closed]);
    expect(await connections([ask(), ask(), closing])).toEqual([open, open, closed]);
    const pastTheLimit = await connections([...times(4, () => ask()), closing]);
    expect(pastTheLimit.slice(0, 4)).toEqual([open, open, open, closed]);
  });

  test('ends an HTTP/1.0 connection after a 304, which states no length', async () => {
    const { url, etag } = await start();
    const unchanged = `If-None-Match: ${etag}\r\nConnection: keep-alive\r\n`;
    const old = ask(unchanged, `GET ${path} HTTP/1.0`);
    const responses = await exchange(url, [ask(unchanged), ask(unchanged), old]);
    expect(responses.at(-1)).toMatch('Connection: close');
  });

  test('has no body for a HEAD', async () => {
    const { url } = await start();
    const head = ask('', `HEAD ${path} HTTP/1.1`);
    const responses = await exchange(url, [ask(), ask(), head, ask(), closing]);
    expect(responses.map((each) => each.endsWith('\r\n\r\n'))).toEqual(
      times(5, (index) => index === 2),
    );
  });

  test.each(['writeHead', 'end'])('still goes through middleware that wraps %s', async (name) => {
    const seen: string[] = [];
    const { url } = await start((app) =>
      app.use((_: any, response: any, next: any) => {
        const original = response[name];
        response[name] = (first: any, ...rest: any[]) => {
          seen.push(String(name === 'end' ? first : rest[0]['cache-control']));
          return original.call(response, first, ...rest);
        };
        next();
      }),
    );
    const control = path === '/open' ? 'no-cache' : 'private, no-cache';
    seen.length = 0;
    await exchange(url, [ask(), ask(), ask(), closing]);
    expect(seen).toEqual(times(4, () => (name === 'end' ? JSON.stringify(MENU) : control)));
  });
});

test('a class serializer that copies the body leaves the headers', async () => {
  class Copying extends ClassSerializerInterceptor {
    override serialize = (value: any) => (Buffer.isBuffer(value) ? Buffer.from(value) : value);
  }
  const configure = (app: any) => app.useGlobalInterceptors(new Copying(new Reflector()));
  const { http } = await apps.start({ controllers: [Cafe], configure });
  for (let count = 0; count < 2; count++) {
    await http.get('/guarded').expect('cache-control', 'private, no-cache').expect(200, MENU);
  }
});

test("a hit keeps the route's own status", async () => {
  const { http } = await apps.start({ controllers: [Cafe] });
  for (let count = 0; count < 3; count++) await http.get('/copied').expect(203, MENU);
});

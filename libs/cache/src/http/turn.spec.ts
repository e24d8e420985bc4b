import { once } from 'node:events';
import { connect } from 'node:net';
import { Controller, Get, UseInterceptors } from '@nestjs/common';
import { tap } from 'rxjs';
import { defineCache } from '../core/definition.js';
import { Cached } from '../nest/decorators.js';
import { EACH_ADAPTER } from '../testing/differential.js';
import { times } from '../testing/fleet.js';
import { useNestApps } from '../testing/nest-app.js';

const menu = defineCache({ name: 'menu', fresh: '10m' });
const apps = useNestApps();

test.each(EACH_ADAPTER)(
  'on %s, ready requests are all read before any is answered',
  async (adapter) => {
    const steps: string[] = [];
    @Controller()
    class Cafe {
      @Get()
      @UseInterceptors({
        intercept: (_, next) => next.handle().pipe(tap(() => steps.push('answer'))),
      })
      @Cached(menu, { audience: 'everyone' })
      menu() {
        return ['tea'];
      }
    }
    const { app, url } = await apps.start({
      adapter,
      controllers: [Cafe],
      cache: { redis: false },
    });
    app.getHttpServer().prependListener('request', () => steps.push('read'));
    const sockets = times(2, () => connect(Number(new URL(url).port), '127.0.0.1'));
    const askOnEach = () =>
      Promise.all(
        sockets.map(
          (socket) => (socket.write('GET / HTTP/1.1\r\nHost: cafe\r\n\r\n'), once(socket, 'data')),
        ),
      );

    await askOnEach();
    steps.length = 0;
    await askOnEach();
    for (const socket of sockets) socket.destroy();
    expect(steps).toEqual(['read', 'read', 'answer', 'answer']);
  },
);

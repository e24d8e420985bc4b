import {
  ClassSerializerInterceptor,
  Controller,
  Get,
  Injectable,
  Res,
  SerializeOptions,
  StandardSchemaSerializerInterceptor,
  UseInterceptors,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import { Exclude, Transform } from 'class-transformer';
import { map } from 'rxjs';
import { z } from 'zod';
import { waitUntil } from '#local-stack';
import { defineCache } from '../core/definition.js';
import { useNestApps } from '../testing/nest-app.js';
import { Source } from '../testing/source.js';
import { Cached, Loads } from './decorators.js';

class User {
  name = 'shop';
  @Transform(({ value }) => value / 100) balance = 250;
  @Exclude() password = 'secret';
}

const SERIALIZED = { name: 'shop', balance: 2.5 };
const user = defineCache({ name: 'user', fresh: '10m', staleUntil: '1h' });
const everyone = { audience: 'everyone' } as const;
const apps = useNestApps();

/** The bodies of a miss, a near hit and a Redis hit. */
async function threeBodies(options: Parameters<typeof apps.start>[0]) {
  const [a, b] = [await apps.start(options), await apps.start(options)];
  const bodies = [];
  for (const { http } of [a, a, b]) bodies.push((await http.get('/').expect(200)).text);
  return bodies;
}
const thrice = (body: unknown) => Array(3).fill(JSON.stringify(body));

@Controller()
class Plain {
  @Get() @Cached(user, everyone) get() {
    return new User();
  }
}

@Controller()
class SerializerAbove {
  @Get() @UseInterceptors(ClassSerializerInterceptor) @Cached(user, everyone) get() {
    return new User();
  }
}

@Controller()
class SerializerBelow {
  @Get() @Cached(user, everyone) @UseInterceptors(ClassSerializerInterceptor) get() {
    return new User();
  }
}

const classSerializer = () => new ClassSerializerInterceptor(new Reflector());

describe.each(['Fastify', 'Express'] as const)('a hidden field stays hidden on %s', (adapter) => {
  test.each([SerializerAbove, SerializerBelow])('with %p', async (controller) => {
    expect(await threeBodies({ adapter, controllers: [controller] })).toEqual(thrice(SERIALIZED));
  });

  test('with a global class serializer, and never reaches Redis', async () => {
    const configure = (app: any) => app.useGlobalInterceptors(classSerializer());
    const bodies = await threeBodies({ adapter, controllers: [Plain], configure });
    expect(bodies).toEqual(thrice(SERIALIZED));
    expect(await apps.redis().get((await apps.keys())[0]!)).not.toContain('secret');
  });

  test('with a schema serializer', async () => {
    @Controller()
    @UseInterceptors(StandardSchemaSerializerInterceptor)
    @SerializeOptions({ schema: z.object({ name: z.string() }) })
    class WithSchema extends Plain {}
    const bodies = await threeBodies({ adapter, controllers: [WithSchema] });
    expect(bodies).toEqual(thrice({ name: 'shop' }));
  });

  test('with an interceptor that changes and wraps the answer', async () => {
    const wrap = (data: any) => ({ data: Object.assign(data, { balance: data.balance * 2 }) });
    const wrapper = { intercept: (_: unknown, next: any) => next.handle().pipe(map(wrap)) };
    const configure = (app: any) => app.useGlobalInterceptors(wrapper, classSerializer());
    const bodies = await threeBodies({ adapter, controllers: [Plain], configure });
    expect(bodies).toEqual(thrice({ data: { name: 'shop', balance: 5 } }));
  });
});

test('a hidden field stays hidden when the warmer loads the value', async () => {
  const warmed = defineCache({ name: 'warmed', fresh: '10m', warm: [undefined] });
  @Injectable()
  class Users {
    @Loads(warmed) find() {
      return new User();
    }
  }
  @Controller()
  class Warmed {
    @Get() @UseInterceptors(ClassSerializerInterceptor) @Cached(warmed, everyone) get() {
      throw new Error('The warmer should have loaded this.');
    }
  }
  const { http, cache } = await apps.start({ controllers: [Warmed], providers: [Users] });
  await waitUntil(() => cache.peek(warmed, undefined) !== undefined, 'the warmer');
  await http.get('/').expect(200, SERIALIZED);
});

test('a background refresh works after its request has ended, and replays no cookie', async () => {
  const source = new Source({ version: 1 });
  @Controller()
  class SetsCookie {
    @Get() @Cached(user, everyone) async get(@Res({ passthrough: true }) reply: any) {
      const value = await source.load();
      reply.header('set-cookie', 'session=first');
      return value;
    }
  }
  const { http, cache } = await apps.start({ controllers: [SetsCookie] });
  await http.get('/').expect('set-cookie', 'session=first');
  await cache.expire(user, undefined);
  source.value = { version: 2 };
  const gate = source.pauseNext();
  const answers = [await http.get('/').expect(200, { version: 1 })];
  gate.open();
  await waitUntil(async () => {
    answers.push(await http.get('/'));
    return answers.at(-1)!.body.version === 2;
  }, 'the refresh');
  expect(answers.flatMap(({ headers }) => headers['set-cookie'] ?? [])).toEqual([]);
});

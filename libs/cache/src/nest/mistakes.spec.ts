import {
  Controller,
  Get,
  Headers,
  Inject,
  Injectable,
  Param,
  Post,
  Query,
  Redirect,
  Render,
  Res,
  Sse,
} from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import { z } from 'zod';
import { defineCache } from '../core/definition.js';
import { useNestApps } from '../testing/nest-app.js';
import { Cached } from './decorators.js';

const item = defineCache<{ id: string }, any>({ name: 'item', key: ({ id }) => [id], fresh: '1m' });
const namesake = defineCache({ name: 'item', fresh: '1m' });
const warmed = defineCache({ name: 'warmed', fresh: '1m', warm: [undefined] });
const everyone = { audience: 'everyone' } as const;
const withLocale = z.object({ id: z.string(), locale: z.string().default('en') });

@Controller()
class CachedPost {
  @Post() @Cached(item, everyone) handle() {}
}
@Controller()
class Redirects {
  @Get() @Redirect('/elsewhere') @Cached(item, everyone) handle() {}
}
@Controller()
class Renders {
  @Get() @Render('page') @Cached(item, everyone) handle() {}
}
@Controller()
class Streams {
  @Sse() @Cached(item, everyone) handle() {}
}
@Controller()
class NoAudience {
  @Get() @Cached(item, {} as any) handle() {}
}
@Controller()
class OneNameTwice {
  @Get('a') @Cached(item, everyone) a() {}
  @Get('b') @Cached(namesake, everyone) b() {}
}
@Controller()
class HeaderInput {
  @Get() @Cached(item, everyone) handle(@Headers('accept-language') _locale: string) {}
}
@Controller()
class FieldLeftOut {
  @Get() @Cached(item, everyone) handle(@Query({ schema: withLocale }) _query: object) {}
}
@Controller()
class ParameterLeftOut {
  @Get(':shop/:id') @Cached(item, everyone) handle(@Param('shop') _shop: string) {}
}
@Controller()
class NoSchema {
  @Get() @Cached(item, everyone) handle(@Query() _query: object) {}
}
@Controller()
class OwnResponse {
  @Get() @Cached(item, everyone) handle(@Res() _reply: object) {}
}
@Controller()
class NoLoader {
  @Get() @Cached(warmed, everyone) handle() {}
}
@Controller()
class TwoAudiences {
  @Get('a') @Cached(item, { audience: ({ user }: any) => user.id }) a() {}
  @Get('b') @Cached(item, { audience: ({ user }: any) => user.tenantId }) b() {}
}
@Injectable()
class Tenant {
  constructor(@Inject(REQUEST) readonly request: unknown) {}
}
@Controller()
class RequestScoped {
  constructor(readonly tenant: Tenant) {}
  @Get() @Cached(item, everyone) handle() {}
}

const apps = useNestApps();

describe.each(['Fastify', 'Express'] as const)('on %s', (adapter) => {
  test.each([
    [CachedPost, /CachedPost.handle: only a @Get route can be cached/],
    [Redirects, /a @Redirect route cannot be cached/],
    [Renders, /a @Render route cannot be cached/],
    [Streams, /a @Sse route cannot be cached/],
    [NoAudience, /say who may share an answer/],
    [OneNameTwice, /Two cache definitions are named "item". Rename/],
    [HeaderInput, /parameter 1 is not a @Query or @Param/],
    [FieldLeftOut, /the input "locale" is not in the key. Name it in/],
    [ParameterLeftOut, /the input "shop" is not in the key/],
    [TwoAudiences, /names the audiences of "item" differently/],
    [NoSchema, /parameter 1 needs a schema/],
    [OwnResponse, /parameter 1 is the response/],
    [NoLoader, /put @Loads on exactly one provider method/],
    [RequestScoped, /its controller is request-scoped/],
  ])('%p stops the boot', async (controller, message) => {
    const start = apps.start({ adapter, controllers: [controller], providers: [Tenant] });
    await expect(start).rejects.toThrow(message);
  });
});

test('a schema that no pipe applies stops the boot', async () => {
  @Controller()
  class Unchecked {
    @Get() @Cached(item, everyone) handle(@Query('id', { schema: z.string() }) _id: string) {}
  }
  const start = apps.start({ controllers: [Unchecked], pipes: [] });
  await expect(start).rejects.toThrow(/Add app.useGlobalPipes/);
});

test.each([
  [{ definitions: [item, namesake] }, /Two cache definitions are named "item"/],
  [{ redis: undefined }, /Set `redis` to a URL or an ioredis client, or to false/],
])('the options %j stop the boot', (cache, message) =>
  expect(apps.start({ cache })).rejects.toThrow(message),
);

test('an input that only the view uses cannot shape the shared value', async () => {
  const schema = z.object({ id: z.string(), limit: z.coerce.number() });
  const options = { ...everyone, view: (value: any, input: any) => [value, input.limit] };
  @Controller()
  class Viewed {
    @Get('spreads') @Cached(item, options) spreads(@Query({ schema }) query: object) {
      return { ...query };
    }
    @Get('reads') @Cached(item, options) reads(@Query({ schema }) query: any) {
      return query.limit;
    }
  }
  const { http } = await apps.start({ controllers: [Viewed] });
  await http.get('/spreads?id=a&limit=1').expect(200, [{ id: 'a' }, 1]);
  await http.get('/reads?id=b&limit=1').expect(503);
});

test('one handler under two controllers stops the boot', async () => {
  @Controller('public')
  class Base {
    @Get() @Cached(item, everyone) handle() {}
  }
  @Controller('admin')
  class Heir extends Base {}
  await expect(apps.start({ controllers: [Base, Heir] })).rejects.toThrow(/has the same handler/);
});

test.each(['Fastify', 'Express'] as const)(
  'on %s, a name given twice is a 400',
  async (adapter) => {
    @Controller()
    class Twice {
      @Get('text') @Cached(item, everyone) text(@Query('id') id: string) {
        return { id };
      }
      @Get(':id')
      @Cached(item, everyone)
      path(@Query({ schema: z.looseObject({}) }) _query: object, @Param('id') id: string) {
        return { id };
      }
    }
    const { http } = await apps.start({ adapter, controllers: [Twice] });
    await http.get('/text?id=a&id=a').expect(400);
    await http.get('/one?id=other').expect(400, /given more than once/);
    await http.get('/other').expect(200, { id: 'other' });
  },
);

test('views of inputs that JSON cannot tell apart are not mixed up', async () => {
  const schema = z.object({ id: z.string(), pick: z.string().transform((one) => new Set([one])) });
  @Controller()
  class Picked {
    @Get()
    @Cached(item, { ...everyone, view: (_: any, { pick }: any) => [...pick] })
    handle(@Query({ schema }) _query: object) {
      return {};
    }
  }
  const { http } = await apps.start({ controllers: [Picked] });
  for (const pick of ['a', 'b']) await http.get(`/?id=1&pick=${pick}`).expect(200, [pick]);
});

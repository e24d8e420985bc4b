import {
  Controller,
  Get,
  Headers,
  Inject,
  Injectable,
  Post,
  Redirect,
  Render,
  Res,
  Sse,
} from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import { defineCache } from '../core/definition.js';
import { useNestApps } from '../testing/nest-app.js';
import { Cacheable, Cached, Loads } from './decorators.js';

const item = defineCache<{ id: string }, any>({ name: 'item', key: ({ id }) => [id], fresh: '1m' });
const namesake = defineCache({ name: 'item', fresh: '1m' });
const warmed = defineCache({ name: 'warmed', fresh: '1m', warm: [undefined] });
const whole = defineCache({ name: 'whole', fresh: '1m' });
const everyone = { audience: 'everyone' } as const;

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
class PublicForOne {
  @Get() @Cached(item, { audience: () => 'a', public: true }) handle() {}
}
@Controller()
class PassedResponse {
  @Get() @Cached(item, everyone) handle(@Res({ passthrough: true }) _reply: object) {}
}
@Controller()
class OwnResponse {
  @Get() @Cached(item, everyone) handle(@Res() _reply: object) {}
}
@Controller()
class NoLoader {
  @Get() @Cached(warmed, everyone) handle() {}
}
const wrapping: MethodDecorator = (_target, _name, descriptor: any) => {
  const inner = descriptor.value;
  descriptor.value = (...args: unknown[]) => inner(...args);
};
@Controller()
class Hidden {
  @Get() @wrapping @Cached(item, everyone) handle() {}
}
@Controller()
class NoView {
  @Get() @Cached(item, { ...everyone, viewInputs: ['limit'] }) handle() {}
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
    [HeaderInput, /parameter 1, with @Headers\(\), is not a @Query or @Param/],
    [PublicForOne, /an answer for one audience cannot be public/],
    [OwnResponse, /parameter 1, with @Res\(\), is the response/],
    [PassedResponse, /parameter 1, with @Res\(\), is the response/],
    [NoLoader, /put @Loads on exactly one provider method/],
    [Hidden, /Put @Cached above that/],
    [NoView, /viewInputs are for a view/],
    [RequestScoped, /its controller is request-scoped/],
  ])('%p stops the boot', async (controller, message) => {
    const start = apps.start({ adapter, controllers: [controller], providers: [Tenant] });
    await expect(start).rejects.toThrow(message);
  });
});

test.each([
  [{ definitions: [item, namesake] }, /Two cache definitions are named "item"/],
  [{ definitions: [item], policies: { item: { loadTimeout: '30d' as const } } }, /24 days at most/],
  [{ redisTimeoutMs: 2 ** 31 }, /24 days at most/],
  [{ redis: undefined }, /Set `redis` to a URL or an ioredis client, or to false/],
])('the options %j stop the boot', (cache, message) =>
  expect(apps.start({ cache })).rejects.toThrow(message),
);

@Injectable()
class CachedProvider {
  @Cached(item, everyone) find() {}
}
@Injectable()
class TwoParameters {
  @Cacheable(item) async find(_args: { id: string }, _locale: string = 'en') {}
}
@Injectable()
class OneForgotten {
  @Cacheable(item, { args: (id: string) => ({ id }) }) async find(_id: string, _locale: string) {}
}
@Injectable()
class PerRequest {
  constructor(readonly tenant: Tenant) {}
  @Cacheable(item) async find(_args: { id: string }) {}
}
@Injectable()
class Store {
  @Cacheable(item) async find(_args: { id: string }) {}
}
@Injectable()
class ScopedLoader {
  constructor(readonly tenant: Tenant) {}
  @Loads(warmed) load() {}
}
@Injectable()
class LoaderWithLocale {
  @Loads(warmed) load(_args: void, _locale: string = 'en') {}
}
const stores = ['eu', 'us'].map((provide) => ({ provide, useFactory: () => new Store() }));

test.each([
  [/@Cached CachedProvider.find: it is not in a controller. Use @Cacheable/, [CachedProvider]],
  [/@Cacheable TwoParameters.find: it has 2 parameters, and the key would see 1/, [TwoParameters]],
  [/@Cacheable OneForgotten.find: it has 2 parameters/, [OneForgotten]],
  [/@Cacheable PerRequest.find: its class is request-scoped/, [PerRequest, Tenant]],
  [/@Cacheable Store.find: its class is provided more than once/, stores],
  [/@Loads ScopedLoader.load: the warmer has no request/, [ScopedLoader, Tenant]],
  [/@Loads LoaderWithLocale.load: the warmer passes \{ signal \}/, [LoaderWithLocale]],
])('the boot stops with %p', (message, providers) =>
  expect(apps.start({ providers })).rejects.toThrow(message),
);

test('controllers that inherit one handler keep entries of their own', async () => {
  @Controller('public')
  class Base {
    @Get() @Cached(whole, everyone) handle() {
      return [this.constructor.name];
    }
  }
  @Controller('admin')
  class Heir extends Base {}
  const { http } = await apps.start({ controllers: [Base, Heir] });
  await http.get('/admin').expect(200, ['Heir']);
  await http.get('/public').expect(200, ['Base']);
  await http.get('/admin').expect('cache-status', /hit/);
});

test('two controllers that nothing tells apart stop the boot', async () => {
  const make = () => {
    @Controller()
    class Twin {
      @Get() @Cached(whole, everyone) handle() {}
    }
    return Twin;
  };
  await expect(apps.start({ adapter: 'Express', controllers: [make(), make()] })).rejects.toThrow(
    /Rename one/,
  );
});

test('a request-scoped controller is cached for each audience', async () => {
  @Controller()
  class Scoped {
    constructor(readonly tenant: Tenant) {}
    @Get() @Cached(whole, { audience: ({ headers }: any) => headers.from }) handle() {
      return [(this.tenant.request as any).headers.from];
    }
  }
  const { http } = await apps.start({ controllers: [Scoped], providers: [Tenant] });
  for (const status of [/miss/, /hit/]) {
    for (const from of ['a', 'b']) {
      await http.get('/').set({ from }).expect('cache-status', status).expect(200, [from]);
    }
  }
});

test('one controller in two modules stops the boot', async () => {
  @Controller()
  class Docs {
    @Get() @Cached(whole, everyone) handle() {}
  }
  const imports = [class A {}, class B {}].map((module) => ({ module, controllers: [Docs] }));
  await expect(apps.start({ adapter: 'Express', imports })).rejects.toThrow(/is in two modules/);
});

// Our `@Cached` in the peers' app, with metrics on. The service itself runs only on Fastify.
import { Controller, Get } from '@nestjs/common';
import { Registry } from 'prom-client';
import { Cached, defineCache, StampedeCacheModule } from '#cache';
import { Dto, load, serve, TrendingDto } from './nest-app.js';
import { REDIS_URL } from './process.js';

const rankingCache = defineCache<Partial<TrendingDto>>({
  name: 'ranking',
  key: ({ window = '7d', limit = 20 }) => [window, limit],
  fresh: '1h',
  staleUntil: '2h',
});

@Controller()
class CachedController {
  @Get('trending')
  @Cached(rankingCache, { audience: 'everyone', public: true })
  read(@Dto { window, limit }: TrendingDto = new TrendingDto()): Promise<unknown> {
    return load(`/trending?window=${window}&limit=${limit}`);
  }
}

await serve(CachedController, [
  StampedeCacheModule.forRoot({ redis: REDIS_URL, metrics: { registry: new Registry() } }),
]);

// The Nest app around a contender's route, which is the same for ours, the peers and the limit.
import compress from '@fastify/compress';
import {
  type DynamicModule,
  Controller,
  Get,
  type INestApplication,
  type NestInterceptor,
  Module,
  Query,
  type Type,
  ValidationPipe,
} from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Type as ConvertTo } from 'class-transformer';
import { IsIn, IsInt, Max, Min } from 'class-validator';
import compression from 'compression';
import { map } from 'rxjs';
import { getJson } from '../raw-get.js';
import type { Read } from './peers.js';
import { HOST, PORT, READY_PATH, readSetup } from './process.js';

export interface AppSetup {
  readonly platform: 'express' | 'fastify';
  /** The service, which the loader asks. */
  readonly origin: string;
  readonly compresses: boolean;
  /** With a class-validator DTO, a global guard and an interceptor that wraps each body. */
  readonly hasPipeline?: boolean;
  /** The body is a list of this many of the service's answers. */
  readonly copies?: number;
}

const { platform, origin, compresses, hasPipeline, copies } = readSetup<AppSetup>();

export class TrendingDto {
  @IsIn(['24h', '7d', '30d'])
  window: string = '7d';

  @ConvertTo(() => Number)
  @IsInt()
  @Min(1)
  @Max(100)
  limit: number = 20;
}

/** `@Query()` in an app with a pipeline. In any other, the route takes no query. */
export const Dto: ParameterDecorator = hasPipeline ? Query() : () => {};

export const load: Read = (path) =>
  copies === undefined
    ? getJson(origin + path)
    : Promise.all(Array.from({ length: copies }, () => getJson(origin + path)));

const envelope: NestInterceptor = {
  intercept: (_context, next) => next.handle().pipe(map((data: unknown) => ({ data }))),
};

@Controller()
class ReadyController {
  @Get(READY_PATH)
  ready(): void {}
}

export async function serve(controller: Type, imports: DynamicModule[] = []): Promise<void> {
  @Module({ imports, controllers: [controller, ReadyController] })
  class AppModule {}

  const app = await (platform === 'express' ? onExpress : onFastify)(AppModule);
  if (hasPipeline) {
    app.useGlobalPipes(new ValidationPipe({ transform: true, whitelist: true }));
    app.useGlobalGuards({ canActivate: () => true });
    app.useGlobalInterceptors(envelope);
  }
  await app.listen(PORT, HOST);
}

/** Express keeps its ETags, so that all contenders can answer 304. */
async function onExpress(module: Type): Promise<INestApplication> {
  const app = await NestFactory.create(module, { logger: ['error'] });
  return compresses ? app.use(compression()) : app;
}

async function onFastify(module: Type): Promise<INestApplication> {
  const adapter = new FastifyAdapter({ skipMiddie: true });
  // Only where a row needs it, since it hooks every reply. One call is cheaper than a zlib stream.
  if (compresses) await adapter.getInstance().register(compress, { syncThreshold: 65_536 });
  return NestFactory.create(module, adapter, { logger: ['error'] });
}

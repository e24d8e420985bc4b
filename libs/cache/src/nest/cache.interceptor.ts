import {
  Injectable,
  NotFoundException,
  ServiceUnavailableException,
  StreamableFile,
  type CallHandler,
  type ExecutionContext,
  type NestInterceptor,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { lastValueFrom, of, type Observable } from 'rxjs';
import { NotFound } from '../core/entry.js';
import { CacheUnavailableError } from '../core/errors.js';
import { andThen, type Eventual } from '../core/eventual.js';
import type { Answer } from '../core/waiters.js';
import { addHeaders, type Reply, type Response } from '../http/response.js';
import type { CachedRoute } from './cached-route.js';
import { CachedRoutes } from './cached-routes.js';
import type { Request } from './route-input.js';

/** Answers a `@Cached` route from the cache, with the route's handler as the loader. */
@Injectable()
export class CacheInterceptor implements NestInterceptor {
  constructor(
    private readonly routes: CachedRoutes,
    private readonly host: HttpAdapterHost,
  ) {}

  intercept(context: ExecutionContext, next: CallHandler): Eventual<Observable<unknown>> {
    const route = this.routes.of(context.getHandler());
    const [request, reply] = context.getArgs<[Request, Reply]>();
    const hit = route.traits.hasInterceptors ? undefined : route.hit(request);
    return andThen(hit, (response) =>
      response ? this.send(reply, response) : this.readThrough(route, request, reply, next),
    );
  }

  private async readThrough(
    route: CachedRoute,
    request: Request,
    reply: Reply,
    next: CallHandler,
  ): Promise<Observable<unknown>> {
    const input = await route.input.read(request);
    if (input === undefined) return next.handle(); // The app's own pipe words the refusal.

    const audience = route.audienceOf(request);
    const id = route.idOf(input, audience);
    let answer: Answer;
    try {
      answer = await route.reader.read(id, () => runHandler(next), input, audience);
    } catch (error) {
      if (!(error instanceof CacheUnavailableError)) throw error;
      reply.header('retry-after', String(Math.ceil(error.retryAfterMs / 1000)));
      throw new ServiceUnavailableException(error.message, { cause: error });
    }

    const { content } = answer.entry;
    if (content.found && !route.traits.hasInterceptors) {
      return this.send(reply, await route.respond(id, input, answer, request.headers));
    }
    addHeaders(reply, route.cacheHeaders(answer));
    if (!content.found) throw new NotFoundException(JSON.parse(content.json) ?? undefined);
    // The shared value is frozen, and an interceptor may want to change what it is given.
    return of(structuredClone(route.bodyOf(content, input)));
  }

  private send(reply: Reply, { status, headers, body }: Response): Observable<unknown> {
    const isFastify = this.host.httpAdapter.getType() === 'fastify';
    addHeaders(reply, headers);
    if (body === undefined) return of(void reply.status(status));
    // Express would send a bare buffer as JSON.
    return of(isFastify ? body : new StreamableFile(body));
  }
}

/** Subscribes on its own account, so the handler outlives the request that supplied it. */
async function runHandler(next: CallHandler<unknown>): Promise<unknown> {
  try {
    return await lastValueFrom(next.handle());
  } catch (error) {
    if (error instanceof NotFoundException) return new NotFound(error.getResponse());
    throw error;
  }
}

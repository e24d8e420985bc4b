import {
  Inject,
  Injectable,
  Logger,
  Optional,
  ServiceUnavailableException,
  type CallHandler,
  type ExecutionContext,
  type NestInterceptor,
  type Type,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { Observable } from 'rxjs';
import type { CacheUnavailableError } from '../core/errors.js';
import { andThen, type Eventual } from '../core/eventual.js';
import type { Audience } from '../core/key.js';
import { isSent, type Reply, type Request } from '../http/transport.js';
import { openApps, type Bindings } from './bindings.js';
import type { Result } from './entries.js';
import { READ, viewOf, type Intercepted, type Read } from './handler.js';
import { BINDINGS, CACHED_ROUTE, type RouteSpec } from './metadata.js';
import { RouteInputs } from './route-inputs.js';
import { RouteCall, type Route } from './route.js';

const RULES = Symbol.for('nestjs-stampede-cache rules');
type Ruled = Intercepted & { [RULES]?: StampedeCacheInterceptor[] };

/**
 * Caches the routes that have `@Cached`, which applies it, and does nothing on any other. Replace it
 * with `overrideInterceptor`, and nothing is cached.
 *
 * An interceptor runs before the pipes, and the key needs what comes out of them. So it leaves its
 * read with the response, and the handler's wrapper calls that back. Guards, other interceptors and
 * pipes all run as they would with no cache.
 */
@Injectable()
export class StampedeCacheInterceptor implements NestInterceptor {
  /** Missing, or a test's mock, in an app without the module. */
  @Optional()
  @Inject(BINDINGS)
  private readonly bindings?: unknown;
  private hasWarned: boolean = false;

  constructor(protected readonly reflector: Reflector) {}

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    if (context.getType() !== 'http') return next.handle();
    const spec = this.reflector.get<RouteSpec | undefined>(CACHED_ROUTE, context.getHandler());
    const route = spec && this.routeOf(spec, context.getClass());
    const [request, reply] = context.getArgs<[Request, Ruled]>();
    // However a subclass was applied, and whichever instance reads, its rules are asked.
    if (spec && this.constructor !== StampedeCacheInterceptor)
      reply[RULES] = [...(reply[RULES] ?? []), this];
    if (route && !reply[READ]) {
      route.transport.prepare(reply);
      // A decorator above `@Cached` and a tracing SDK both hand Nest a wrapper of the handler.
      const isWrapped = context.getHandler() !== spec.wrapper;
      // It must not hold `context`, nor be assigned unnamed: V8 would take either for long-lived.
      const read: Read = (args, handler) =>
        andThen(route.transport.admit(), () => {
          const inputs = new RouteInputs(route.spec, route.pipeline.parameters, args, request);
          const isUnseen = !isWrapped && this.isUnseen(route, reply);
          return this.read(
            route,
            request,
            new RouteCall(route.spec, handler, inputs, reply, isUnseen),
          );
        });
      reply[READ] = read;
    }
    return next.handle();
  }

  /** Whether this request may use the cache. By default, as the option `when` says. */
  protected isCacheable(request: unknown, { when }: Pick<RouteSpec, 'when'>): boolean {
    return !when || when(request);
  }

  /** Who may share this request's answer, or `undefined` for everyone. If it throws, nobody does. */
  protected audienceOf(
    request: unknown,
    { audience }: Pick<RouteSpec, 'audience'>,
  ): Audience | undefined {
    if (audience === 'everyone') return undefined;
    const named = audience(request);
    if (Array.isArray(named) ? named.length > 0 && named.every(isName) : isName(named))
      return named;
    throw new TypeError(
      'Its audience named nobody for this request. Return text or numbers, as in String(user._id), and leave out requests with no user by the option when.',
    );
  }

  private routeOf(spec: RouteSpec, controller: Type): Route | undefined {
    const bindings = this.bindings as Bindings;
    if (openApps.has(bindings)) return bindings.routeOf(spec, controller);
    if (openApps.size > 0 || this.hasWarned) return undefined;
    this.hasWarned = true;
    const message = `@Cached ${spec.name} runs uncached: import StampedeCacheModule.forRoot().`;
    new Logger('StampedeCache').warn(message);
  }

  private read(route: Route, request: Request, call: RouteCall): unknown {
    const { spec, entries, pipeline } = route;
    const { inputs, reply } = call;

    // 1. The audience is named only now, since another interceptor may have set the user.
    // 2. The entry is read, and the handler is its loader.
    const result = entries.read(call, () => {
      const rules = (reply as Ruled)[RULES];
      if (!(rules ?? [this]).every((each) => each.isCacheable(request, spec))) return undefined;
      const named = rules?.flatMap((each) => each.audienceOf(request, spec) ?? []);
      const audience = !named
        ? this.audienceOf(request, spec)
        : named.length > 1
          ? named
          : named[0];
      return inputs.key(entries, audience, pipeline.pathNames);
    });

    // 3. The request gets what the handler would have returned or thrown.
    if (!(result instanceof Promise)) return this.respond(route, call, result);
    return result.then(
      (settled) => this.respond(route, call, settled),
      (error: unknown) => this.fail(reply, error),
    );
  }

  private respond(route: Route, call: RouteCall, result: Result | undefined): Eventual<unknown> {
    const { reply, inputs } = call;
    if (!result) {
      if (!isSent(reply)) route.headers.addBypassTo(reply);
      return call.uncached().then((value) => viewOf(route.spec, value, inputs.merged));
    }
    if (isSent(reply)) return undefined; // An interceptor's timeout has answered it.
    route.headers.addTo(reply, result.answer, result.key.audience === undefined);
    return route.bodyFor(result, call);
  }

  private fail(reply: Reply, error: unknown): never {
    if (!isUnavailable(error) || isSent(reply)) throw error;
    reply.header('retry-after', String(Math.ceil(error.retryAfterMs / 1000)));
    throw new ServiceUnavailableException(error.message, { cause: error });
  }

  /** Whether no code of the app's lies between the handler and the JSON. False in doubt. */
  private isUnseen({ pipeline, transport }: Route, reply: Reply): boolean {
    return (
      passesBodiesOn(this) &&
      pipeline.interceptors.every(passesBodiesOn) &&
      pipeline.hasStockAdapter &&
      transport.sendsUnseen(reply)
    );
  }
}

/** True of this class and its instances, and of subclasses that leave `intercept` alone. */
function passesBodiesOn(interceptor: object): boolean {
  const instance = ((interceptor as Type).prototype ?? interceptor) as Partial<NestInterceptor>;
  return instance.intercept === StampedeCacheInterceptor.prototype.intercept;
}

function isName(part: unknown): boolean {
  return part !== undefined && part !== null && part !== '' && typeof part !== 'object';
}

/** By name, since the module may be from another copy of this package. */
function isUnavailable(error: unknown): error is CacheUnavailableError {
  return (error as Error | undefined)?.name === 'CacheUnavailableError';
}

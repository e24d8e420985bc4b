import { Logger, Res, SetMetadata } from '@nestjs/common';
import type { CacheDefinition } from '../core/definition.js';
import type { Cached as CachedValue } from '../core/entry.js';
import type { Audience } from '../core/key.js';
import type { Reply } from '../http/transport.js';
import { invalidating } from './invalidating.js';
import { CACHEABLE, CACHED_ROUTE, INVALIDATES, LOADS, RESPONSE_INDEX } from './metadata.js';
import type { MethodSpec, RouteSpec, Spec } from './metadata.js';
import { wrapMethod } from './wrap-method.js';

export interface CachedOptions<Value, Input, Request, Read = CachedValue<Value>> {
  /**
   * Who may share an answer: `'everyone'`, or a function that names the request's user, tenant
   * or language, or several in a list. It runs after the guards, and each has entries of its own.
   */
  readonly audience: 'everyone' | ((request: Request) => Audience);
  /** Cuts each request's body from the cached value, so that inputs such as a limit add no load. */
  readonly view?: (value: NonNullable<Read>, input: Input) => unknown;
  /** Lets CDNs keep the answer. Without it, a route is sent as `private, no-cache`. */
  readonly public?: boolean;
}

export interface CacheableOptions<Args, Params extends unknown[]> {
  /** Makes the definition's arguments from the method's. */
  readonly args: (...params: Params) => Args;
}

/** Fits an async method whose arguments a function with these `Params` can take. */
type AsyncDecorator<Params extends unknown[], Result = unknown> = <
  Method extends (...params: never[]) => Promise<Result>,
>(
  target: object,
  name: string | symbol,
  descriptor: TypedPropertyDescriptor<Method> &
    (((...params: Params) => void) extends (...params: Parameters<Method>) => void
      ? unknown
      : never),
) => void;

/**
 * Caches a `GET` route. Guards, interceptors and pipes run on every request, and the handler is the
 * loader. The definition's `key` is given its `@Query` and `@Param` values, merged into one object.
 */
export function Cached<
  Args extends object | void,
  Value,
  Input = Args,
  Request = never,
  Read = CachedValue<Value>,
>(
  definition: CacheDefinition<Args, Value, Read>,
  options: CachedOptions<Value, Input, Request, Read>,
): MethodDecorator {
  const given = { ...options, definition } as Omit<RouteSpec, 'name' | 'original' | 'wrapper'>;
  const wrap = wrapMethod(CACHED_ROUTE, given, (spec, controller, args, bindings) => {
    const reply = args[RESPONSE_INDEX] as Reply | undefined;
    if (reply === undefined) return spec.original.apply(controller, args); // Not a request.
    const own = args.slice(0, args.findLastIndex(isDeclared) + 1);
    if (bindings) return bindings.route(spec, controller).answer(controller, own, reply);
    warnOfMissingModule(spec);
    return spec.original.apply(controller, own);
  });
  return (prototype, name, descriptor) => {
    wrap(prototype, name, descriptor);
    Res({ passthrough: true })(prototype, name, RESPONSE_INDEX);
  };
}

/** Caches an async method of a provider or a resolver. Its one argument is the definition's. */
export function Cacheable<Args, Value>(
  definition: CacheDefinition<Args, Value, unknown>,
): AsyncDecorator<[Args], Value | null | undefined>;
export function Cacheable<Args, Value, Params extends unknown[]>(
  definition: CacheDefinition<Args, Value, unknown>,
  options: CacheableOptions<NoInfer<Args>, Params>,
): AsyncDecorator<Params, Value | null | undefined>;
export function Cacheable(definition: Spec['definition'], options?: { args: unknown }): unknown {
  const given = { definition, toArgs: options?.args as MethodSpec['toArgs'] };
  return wrapMethod(CACHEABLE, given, (spec, instance, args, bindings) =>
    bindings?.cache && bindings.singletons.has(instance)
      ? bindings.method(spec, instance).call(instance, args)
      : spec.original.apply(instance, args),
  );
}

/**
 * Invalidates an entry once an async method has succeeded. `toArgs` is given the method's
 * arguments. A definition with no arguments does without it.
 */
export function Invalidates<Args, Params extends unknown[] = []>(
  definition: CacheDefinition<Args, unknown, unknown>,
  ...[toArgs]: [Args] extends [void] ? [] : [toArgs: (...params: Params) => NoInfer<Args>]
): AsyncDecorator<Params> {
  if (definition.key && !toArgs) {
    throw new TypeError(`@Invalidates needs a function that gives the arguments of the key.`);
  }
  const given = { definition, toArgs: toArgs as MethodSpec['toArgs'] };
  return wrapMethod(INVALIDATES, given, (spec, instance, args, bindings) =>
    bindings?.cache
      ? invalidating(bindings.cache, spec, instance, args)
      : spec.original.apply(instance, args),
  );
}

/**
 * Declares the provider method that loads a definition. The warmer and an admin's refresh call it,
 * and the definition's route shares its entries, so that route's handler must return what it does.
 */
export function Loads<Args, Value>(
  definition: CacheDefinition<Args, Value, unknown>,
): <Method extends (args: Args, ...rest: never[]) => Found<Value> | Promise<Found<Value>>>(
  target: object,
  name: string | symbol,
  descriptor: TypedPropertyDescriptor<Method>,
) => void {
  return SetMetadata(LOADS, definition);
}

type Found<Value> = Value | null | undefined;

function isDeclared(argument: unknown, index: number): boolean {
  return argument !== undefined && index < RESPONSE_INDEX;
}

const warned = new WeakSet<Spec>();

function warnOfMissingModule(spec: Spec): void {
  if (warned.has(spec)) return;
  warned.add(spec);
  const message = `@Cached ${spec.name} runs uncached: import StampedeCacheModule.forRoot().`;
  new Logger('StampedeCache').warn(message);
}

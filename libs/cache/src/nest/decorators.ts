import { Res, UseInterceptors } from '@nestjs/common';
import type { AnyDefinition, CacheDefinition } from '../core/definition.js';
import type { Cached as CachedValue } from '../core/entry.js';
import type { Audience } from '../core/key.js';
import { StampedeCacheInterceptor } from './cache.interceptor.js';
import { aroundHandler } from './handler.js';
import { aroundWrite } from './invalidating.js';
import { CACHEABLE, CACHED_ROUTE, INVALIDATES, LOADS, RESPONSE_INDEX } from './metadata.js';
import type { Method, MethodSpec, RouteSpec } from './metadata.js';
import { aroundMethod } from './singletons.js';
import { declare, wrapMethod, type Given } from './wrap-method.js';

export interface CachedOptions<Value, Input, Request, Read = CachedValue<Value>> {
  /**
   * Who may share an answer: `'everyone'`, or a function that names the request's user, tenant
   * or language, or several in a list. It runs after the guards, and each has entries of its own.
   */
  readonly audience: 'everyone' | ((request: Request) => Audience);
  /** A request for which it is false runs uncached. */
  readonly when?: (request: Request) => boolean;
  /** Makes each request's body from the value and the request's inputs, and from nothing else. */
  readonly view?: (value: NonNullable<Read>, input: Input) => unknown;
  /** The inputs that go to the view alone, such as a limit. All their values share one entry. */
  readonly viewInputs?: readonly string[];
  /** Lets CDNs keep the answer. Without it, a route is sent as `private, no-cache`. */
  readonly public?: boolean;
}

export interface CacheableOptions<Args, Params extends unknown[]> {
  /** Makes the definition's arguments from the method's. */
  readonly args: (...params: Params) => Args;
  /** A call for whose arguments it is false runs uncached. */
  readonly when?: (...params: NoInfer<Params>) => boolean;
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
 * Caches a `GET` route through `StampedeCacheInterceptor`. Guards, interceptors and pipes run on every request, and the handler is the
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
  const given = { ...options, definition } as Given<RouteSpec>;
  const wrap = wrapMethod(CACHED_ROUTE, given, aroundHandler);
  return (prototype, name, descriptor) => {
    wrap(prototype, name, descriptor);
    UseInterceptors(StampedeCacheInterceptor)(prototype, name, descriptor);
    Res({ passthrough: true })(prototype, name, RESPONSE_INDEX);
  };
}

/** Caches an async method of a provider or a resolver. Its one argument is the definition's. */
export function Cacheable<Args, Value>(
  definition: CacheDefinition<Args, Value, unknown>,
  options?: { readonly args?: undefined; readonly when?: (args: Args) => boolean },
): AsyncDecorator<[Args], Value | null | undefined>;
export function Cacheable<Args, Value, Params extends unknown[]>(
  definition: CacheDefinition<Args, Value, unknown>,
  options: CacheableOptions<NoInfer<Args>, Params>,
): AsyncDecorator<Params, Value | null | undefined>;
export function Cacheable(definition: AnyDefinition, options?: object): unknown {
  return wrapMethod<MethodSpec>(CACHEABLE, { ...options, definition }, aroundMethod);
}

/**
 * Invalidates an entry when an async method ends, also if it throws. `toArgs` is given the method's
 * arguments. A definition with no arguments does without it.
 *
 * All of a method's invalidations go out together, and an outage of Redis does not fail it. Until
 * then, its own reads of those entries go to their source.
 */
export function Invalidates<Args, Params extends unknown[] = []>(
  definition: CacheDefinition<Args, unknown, unknown>,
  ...[toArgs]: [Args] extends [void] ? [] : [toArgs: (...params: Params) => NoInfer<Args>]
): AsyncDecorator<Params> {
  if (definition.key && !toArgs) {
    throw new TypeError(`@Invalidates needs a function that gives the arguments of the key.`);
  }
  const given = { definition, toArgs: (toArgs ?? (() => undefined)) as Method };
  return wrapMethod(INVALIDATES, given, aroundWrite);
}

/** Like `@Invalidates`, for all of a definition's entries, such as the pages of a list. */
export function InvalidatesAll(definition: AnyDefinition): AsyncDecorator<[]> {
  return wrapMethod(INVALIDATES, { definition }, aroundWrite);
}

/** Like `@Invalidates`, for the entries with one of the tags that `toTags` makes of the arguments. */
export function InvalidatesTag<Params extends unknown[]>(
  toTags: (...params: Params) => string | readonly string[],
): AsyncDecorator<Params> {
  return wrapMethod(INVALIDATES, { toTags: toTags as Method }, aroundWrite);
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
  return declare(LOADS, { definition });
}

type Found<Value> = Value | null | undefined;

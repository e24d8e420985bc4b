import { applyDecorators, SetMetadata, UseInterceptors } from '@nestjs/common';
import type { Cached as CachedValue } from '../core/entry.js';
import type { CacheDefinition } from '../core/definition.js';
import type { Audience } from '../core/key.js';
import { CacheInterceptor } from './cache.interceptor.js';
import { CACHED_ROUTE, LOADS, type RouteSpec } from './metadata.js';

export interface CachedOptions<Value, Input, Request> {
  /**
   * Who may share an answer: `'everyone'`, or a function that names the request's user, tenant
   * or language, or several in a list. It runs after the guards. Each audience then has entries of
   * its own, sent as `private`.
   */
  readonly audience: 'everyone' | ((request: Request) => Audience);
  /** Cuts each request's body from the cached value, so that inputs such as a limit add no load. */
  readonly view?: (value: NonNullable<CachedValue<Value>>, input: Input) => unknown;
}

/**
 * Caches a `GET` route. The handler is the loader, and the definition's `key` is given the values
 * of its `@Query` and `@Param` parameters, validated by their schemas.
 *
 * Guards and other interceptors run on every request. A handler that returns nothing or throws
 * `NotFoundException` gives a 404, which is cached briefly.
 */
export function Cached<Args, Value, Input = Args, Request = never>(
  definition: CacheDefinition<Args, Value>,
  options: CachedOptions<Value, Input, Request>,
): MethodDecorator {
  const spec = { ...options, definition, interceptor: CacheInterceptor } as RouteSpec;
  return applyDecorators(SetMetadata(CACHED_ROUTE, spec), UseInterceptors(CacheInterceptor));
}

/**
 * Marks the provider method that loads a definition when there is no request: for the warmer and
 * for an admin's refresh. It is called with each of the definition's `warm` arguments.
 */
export function Loads<Args, Value>(
  definition: CacheDefinition<Args, Value>,
): <Method extends (args: Args, ...rest: never[]) => Value | Promise<Value>>(
  target: object,
  name: string | symbol,
  descriptor: TypedPropertyDescriptor<Method>,
) => void {
  return SetMetadata(LOADS, definition);
}

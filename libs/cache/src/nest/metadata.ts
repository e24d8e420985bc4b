import type { AnyDefinition } from '../core/definition.js';
import type { Audience } from '../core/key.js';

export const CACHED_ROUTE = Symbol('cached route');
export const CACHEABLE = Symbol('cacheable method');
export const INVALIDATES = Symbol('invalidates a definition');
export const LOADS = Symbol('loads a definition');

/**
 * `@Cached` has Nest pass the response as this argument, past any that the handler declares. It is
 * the one kind of argument that no pipe sees and that leads to the request too.
 */
export const RESPONSE_INDEX = 16;

export type Method = (...args: unknown[]) => unknown;
export type Input = Readonly<Record<string, unknown>>;

/** What a decorator was put on and was given, without its types. */
export interface Spec {
  readonly definition: AnyDefinition;
  readonly name: string;
  /** The method as its author wrote it. */
  readonly original: Method;
  /** What the decorator put in its place. */
  readonly wrapper: Method;
}

export interface RouteSpec extends Spec {
  readonly audience: 'everyone' | ((request: unknown) => Audience);
  readonly view?: (value: unknown, input: Input) => unknown;
  readonly public?: boolean;
}

export interface MethodSpec extends Spec {
  readonly toArgs?: Method;
}

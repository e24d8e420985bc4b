import type { AnyDefinition } from '../core/definition.js';
import type { Audience } from '../core/key.js';

// Registered symbols, since an app may load this package twice: as an ES module and as CommonJS.
export const CACHED_ROUTE = Symbol.for('nestjs-stampede-cache @Cached');
export const CACHEABLE = Symbol.for('nestjs-stampede-cache @Cacheable');
export const INVALIDATES = Symbol.for('nestjs-stampede-cache @Invalidates');
export const LOADS = Symbol.for('nestjs-stampede-cache @Loads');
/** The injection token of an app's `Bindings`. */
export const BINDINGS = Symbol.for('nestjs-stampede-cache bindings');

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
  /** Of the class that declares the method. */
  readonly prototype: object;
  readonly name: string;
  /** The method as the decorator found it. */
  readonly original: Method;
  /** What the decorator put in its place. */
  readonly wrapper: Method;
}

export interface RouteSpec extends Spec {
  readonly audience: 'everyone' | ((request: unknown) => Audience);
  readonly when?: (request: unknown) => boolean;
  readonly view?: (value: unknown, input: Input) => unknown;
  readonly viewInputs?: readonly string[];
  readonly public?: boolean;
}

export interface MethodSpec extends Spec {
  readonly args?: Method;
  readonly when?: Method;
}

/** One of the `@Invalidates` decorators. With neither function, it is for all of a definition. */
export interface InvalidationSpec extends Omit<Spec, 'definition'> {
  readonly definition?: AnyDefinition;
  readonly toArgs?: Method;
  readonly toTags?: Method;
}

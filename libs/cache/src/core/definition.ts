import type { Cached } from './entry.js';
import type { Audience, KeySegment } from './key.js';
import { resolvePolicy, type Duration, type PolicyOptions } from './policy.js';

/** How a value that is more than JSON is stored, and comes back as itself. */
export interface Codec<Value> {
  encode(value: NonNullable<Value>): unknown;
  /** Is given the frozen JSON for each read. If it throws, the entry is a miss. */
  decode(json: unknown): NonNullable<Value>;
}

export interface DefinitionOptions<Args, Value = unknown> extends PolicyOptions {
  /** Names the definition in keys, metrics and logs: a letter, then letters, digits, `_` or `-`. */
  readonly name: string;
  /**
   * Raise it by one when the value's shape changes, so that old and new pods share no entries. An
   * invalidation also reaches the same key in the versions before and after. Default 1.
   */
  readonly version?: number;
  /** Everything that the value depends on. Only a definition with no arguments does without. */
  readonly key?: (args: Args) => readonly KeySegment[];
  /** Names for `invalidateTag`, the same for every read of a key. `audience` is a per-user route's. */
  readonly tags?: (args: Args, audience?: Audience) => readonly string[];
  readonly warm?: readonly Args[];
  /**
   * For how long a value that has just been loaded may be served, in milliseconds if a number. Jitter
   * and `staleUntil` never pass it. At zero or less, the value answers its callers and is not stored.
   */
  lifetime?(value: NonNullable<Value>): Duration | number;
  /** Like `lifetime`, for how long the value is fresh. It can only shorten `fresh`. */
  freshFor?(value: NonNullable<Value>): Duration | number;
}

declare const types: unique symbol;

/**
 * One kind of cached value: how it is keyed, and how old it may get. It holds no state. A loader
 * returns a `Value`, and a read gives a `Read`.
 */
export interface CacheDefinition<
  Args = void,
  Value = unknown,
  Read = Cached<Value>,
> extends DefinitionOptions<Args, Value> {
  readonly codec?: Codec<unknown>;
  readonly [types]?: { value: Value; read: Read };
}

/** A definition whose arguments the holder does not know, as in a list of mixed ones. */
export type AnyDefinition = Omit<CacheDefinition<never>, 'warm'> & {
  readonly warm?: readonly unknown[];
};

/** Without a key, all arguments would share the first one's value. */
type Keyed<Args> = [Args] extends [void] ? unknown : Required<Pick<DefinitionOptions<Args>, 'key'>>;
type Decoded<Value> = Value extends null ? undefined : Value;

/** Declares a kind of cached value. Throws at once if the options make no sense. */
export function defineCache<Args = void, Value = unknown>(
  options: DefinitionOptions<Args, Value> & NoInfer<Keyed<Args>> & { readonly codec: Codec<Value> },
): CacheDefinition<Args, Value, Decoded<Value>>;
export function defineCache<Args = void, Value = unknown>(
  options: DefinitionOptions<Args, Value> & NoInfer<Keyed<Args>>,
): CacheDefinition<Args, Value>;
export function defineCache(options: AnyDefinition): AnyDefinition {
  const { name, version = 1 } = options;
  if (!/^[A-Za-z][\w-]*$/.test(name)) {
    throw new TypeError(`Cache "${name}": a name is a letter, then letters, digits, "_" or "-".`);
  }
  if (!Number.isSafeInteger(version) || version < 1) {
    throw new TypeError(`Cache "${name}": version must be a whole number from 1, not ${version}.`);
  }
  resolvePolicy(name, options);
  return Object.freeze({ ...options });
}

import type { Audience, KeySegment } from './key.js';
import { resolvePolicy, type PolicyOptions } from './policy.js';

export interface DefinitionOptions<Args> extends PolicyOptions {
  /** Names the definition in keys, metrics and logs: a letter, then letters, digits, `_` or `-`. */
  readonly name: string;
  /**
   * Raise it by one when the value's shape changes, so that old and new pods share no entries. An
   * invalidation also reaches the same key in the versions before and after. Default 1.
   */
  readonly version?: number;
  /** Everything that the value depends on. Leave it out for a definition with one entry. */
  readonly key?: (args: Args) => readonly KeySegment[];
  /** Names for `invalidateTag`, the same for every read of a key. `audience` is a per-user route's. */
  readonly tags?: (args: Args, audience?: Audience) => readonly string[];
  /** Entries that are rebuilt before they turn stale, with or without traffic. */
  readonly warm?: readonly Args[];
}

declare const valueType: unique symbol;

/** One kind of cached value: how it is keyed, and how old it may get. It holds no state. */
export interface CacheDefinition<Args = void, Value = unknown> extends DefinitionOptions<Args> {
  readonly [valueType]?: Value;
}

/** A definition whose arguments the holder does not know, as in a list of mixed ones. */
export type AnyDefinition = Omit<CacheDefinition<never>, 'warm'> & {
  readonly warm?: readonly unknown[];
};

/** Declares a kind of cached value. Throws at once if the options make no sense. */
export function defineCache<Args = void, Value = unknown>(
  options: DefinitionOptions<Args>,
): CacheDefinition<Args, Value> {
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

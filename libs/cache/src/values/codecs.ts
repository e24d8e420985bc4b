import { isDeepStrictEqual } from 'node:util';
import { DevalueError, stringify, unflatten } from 'devalue';
import type { Codec } from '../core/definition.js';
import { isPlain, refusalOf } from './json.js';

export type Class = abstract new (...args: never[]) => object;

/** Keeps `Date`, `bigint`, `Map`, `Set`, `Buffer` and cycles, at any depth. */
export function richCodec<Value>(): Codec<Value> {
  return classCodec([]);
}

/**
 * Keeps what `richCodec` does, and instances of these classes at any depth. An instance gets its
 * own fields back and its class's getters and methods. Its constructor does not run, so a class
 * with `#private` fields needs a codec of your own. A decimal or an id, whose constructor takes what
 * its `toJSON` gives, is made again from that text.
 */
export function classCodec<Value>(classes: readonly Class[]): Codec<Value> {
  const reducers: Record<string, (value: unknown) => unknown> = {
    Buffer: (value) => Buffer.isBuffer(value) && [value.toString('base64')],
  };
  const revivers: Record<string, (stored: object) => unknown> = {
    Buffer: (stored) => Buffer.from((stored as [string])[0], 'base64'),
  };
  for (const each of new Set(classes)) {
    if (typeof each !== 'function') {
      throw new TypeError('classCodec takes a list of classes. Check for a circular import.');
    }
    const [tag, prototype] = [`class ${each.name}`, each.prototype as object];
    if (tag in reducers) throw new TypeError(`classCodec has two classes named ${each.name}.`);
    reducers[tag] = (value) =>
      isObject(value) &&
      Object.getPrototypeOf(value) === prototype &&
      (textOf(value, each) ?? fieldsOf(value));
    // Fields get their class in place, so that a relation which points back at the instance finds it.
    revivers[tag] = (stored): unknown =>
      Array.isArray(stored)
        ? Reflect.construct(each, stored)
        : Object.setPrototypeOf(stored, prototype);
  }
  reducers.subclass = refuseSubclassOfBuiltIn;

  return {
    // Not text, so that it is parsed once with its entry and not at each read.
    encode(value): unknown {
      try {
        return JSON.parse(stringify(value, reducers));
      } catch (error) {
        if (!(error instanceof DevalueError)) throw error;
        throw refusalOf(error.value, error.path);
      }
    },
    decode: (flat: unknown[]) => unflatten(flat, revivers) as NonNullable<Value>,
  };
}

/** Text that differs whenever the values do. `undefined` for a value whose data cannot be seen. */
export function fingerprint(value: unknown): string | undefined {
  if (typeof value === 'string') return `${value.length}"${value}`;
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  try {
    return stringify(value, { instance: visibleFields });
  } catch {
    return undefined;
  }
}

/** An instance with no fields may have private ones. */
function visibleFields(value: unknown): unknown {
  const isInstance = isObject(value) && !isPlain(value) && tagOf(value) === 'Object';
  return isInstance && Object.keys(value).length > 0 && [value.constructor.name, fieldsOf(value)];
}

/** The arguments that make this very value again, if it is one that its text stands for. */
function textOf(value: object & { toJSON?: () => unknown }, type: Class): [string] | undefined {
  const text = value.toJSON?.();
  if (typeof text !== 'string') return undefined;
  try {
    const again = Reflect.construct(type, [text]) as typeof value;
    return again.toJSON?.() === text && isDeepStrictEqual(again, value) ? [text] : undefined;
  } catch {
    return undefined;
  }
}

function fieldsOf(instance: object): object {
  const isWhole =
    tagOf(instance) === 'Object' &&
    Reflect.ownKeys(instance).length === Object.keys(instance).length;
  if (isWhole) return { ...instance };
  throw new TypeError(
    `${instance.constructor.name} keeps data outside its own enumerable fields, which classCodec would lose. Give the definition a codec of your own.`,
  );
}

/** It would come back as a bare `Array`, `Map` or `Date`. */
function refuseSubclassOfBuiltIn(value: unknown): undefined {
  if (!isObject(value) || isPlain(value) || tagOf(value) === 'Object') return;
  if (value.constructor.name !== tagOf(value)) throw refusalOf(value, '');
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}

function tagOf(value: object): string {
  return Object.prototype.toString.call(value).slice('[object '.length, -1);
}

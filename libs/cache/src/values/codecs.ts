import { hash } from 'node:crypto';
import { stringify, unflatten } from 'devalue';
import type { Codec } from '../core/definition.js';
import { dataOf, instanceFrom, isInstance, isObject, strayKeyOf, type Class } from './parts.js';
import { refusalOf } from './refusal.js';

/** Keeps `Date`, `bigint`, `Map`, `Set`, `Buffer` and cycles, at any depth. */
export function richCodec<Value>(): Codec<Value> {
  return classCodec({});
}

/**
 * Keeps what `richCodec` does, and instances of these classes at any depth. An instance gets its
 * own fields back and its class's getters and methods. Its constructor does not run, so a class
 * with `#private` members needs a codec of your own. A decimal or an id, whose constructor takes what
 * its `toJSON` gives, is made again from that text.
 *
 * Write `classCodec({ User, Team })`. A list has no names that survive minifying, so its entries are
 * read only by builds in which its classes have the very same source.
 */
export function classCodec<Value>(
  classes: Readonly<Record<string, Class>> | readonly Class[],
): Codec<Value> {
  const types = Object.values(classes);
  if (types.some((each) => typeof each !== 'function')) {
    throw new TypeError('classCodec takes classes. Check for a circular import.');
  }
  const build = Array.isArray(classes) ? hash('sha1', types.join(), 'base64url').slice(0, 8) : '';
  const reducers: Record<string, (value: unknown) => unknown> = {
    Buffer: (value) => Buffer.isBuffer(value) && [value.toString('base64')],
  };
  const revivers: Record<string, (stored: object) => unknown> = {
    Buffer: (stored) => Buffer.from((stored as [string])[0], 'base64'),
  };
  for (const [name, type] of Object.entries(classes)) {
    const tag = `class ${build}${name}`;
    reducers[tag] = (value) =>
      isObject(value) && Object.getPrototypeOf(value) === type.prototype && dataOf(value);
    revivers[tag] = (data) => instanceFrom(type, data);
  }
  reducers.anyOther = refuseIfLossy;

  return {
    // Not text, so that it is parsed once with its entry and not at each read.
    encode(value): unknown {
      try {
        return JSON.parse(stringify(value, reducers));
      } catch {
        throw refusalOf(value, types);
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
    return stringify(value, { instance: visibleData, anyOther: refuseIfLossy });
  } catch {
    return undefined;
  }
}

function visibleData(value: unknown): unknown {
  const data = isInstance(value) && dataOf(value);
  return data && !mayHideData(value, data) && [value.constructor.name, data];
}

/** With methods and no fields, it may keep its data in a closure or a `WeakMap`. */
function mayHideData(instance: object, data: object): boolean {
  const members = Object.getOwnPropertyNames(Object.getPrototypeOf(instance));
  return Object.keys(data).length === 0 && members.length > 1;
}

/** devalue would drop a stray property, and give back a subclass as a bare `Array` or `Map`. */
function refuseIfLossy(value: unknown): undefined {
  if (isInstance(value) || (isObject(value) && strayKeyOf(value) !== undefined)) {
    throw new TypeError('It would not come back as itself.');
  }
}

import { isDeepStrictEqual } from 'node:util';

export type Class = abstract new (...args: never[]) => object;

/** What `richCodec` keeps besides plain data. */
const BUILT_IN = /^(Date|Map|Set|RegExp|URL|URLSearchParams|(Array)?Buffer|\w+\d+(Clamped)?Array)$/;
/** A use of a `#private` member, as written or as TypeScript, Babel and SWC compile it. */
const USES_PRIVATE = /\.#[\w$]|class_?private_?(field|method)/i;

const withPrivates = new WeakMap<object, boolean>();

export function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}

/** An array, or an object of no class. Test runners have several of each prototype. */
export function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value) as object | null;
  return Array.isArray(prototype) || !prototype || !Object.getPrototypeOf(prototype);
}

/** An object of a class that a codec has to be told of. */
export function isInstance(value: unknown): value is object {
  if (!isObject(value) || isPlain(value)) return false;
  const { name } = value.constructor;
  return !Buffer.isBuffer(value) && !(BUILT_IN.test(name) && tagOf(value) === name);
}

/** All that an instance holds: the arguments that make it again, or its fields. */
export function dataOf(instance: object): [string] | object | undefined {
  return textOf(instance) ?? (showsAll(instance) ? { ...instance } : undefined);
}

/** The reverse of `dataOf`. Fields get their class in place, so that a cycle finds the instance. */
export function instanceFrom(type: Class, data: object): unknown {
  if (Array.isArray(data)) return Reflect.construct(type, data);
  return Object.setPrototypeOf(data, type.prototype as object);
}

/** Whether an object has no data but in its own enumerable fields. */
export function showsAll(value: object): boolean {
  return (
    tagOf(value) === 'Object' &&
    Reflect.ownKeys(value).length === Object.keys(value).length &&
    (isPlain(value) || !hasPrivates(value.constructor))
  );
}

/** A property of an object, a list or a collection that JSON and `richCodec` would both drop. */
export function strayKeyOf(value: object): string | symbol | undefined {
  const keys = Reflect.ownKeys(value);
  if (Array.isArray(value)) return keys[keys.lastIndexOf('length') + 1];
  if (!isPlain(value)) return /^(Date|Map|Set)$/.test(tagOf(value)) ? keys[0] : undefined;
  const isListed = (key: string): boolean => Object.prototype.propertyIsEnumerable.call(value, key);
  return keys.find((key) => typeof key === 'symbol' || !isListed(key));
}

/** A copy of the first hundred objects in a value. It shares the rest, and any whose data is hidden. */
export function snapshotOf(value: unknown, copies: Map<object, object> = new Map()): unknown {
  if (!isObject(value) || copies.has(value)) return copies.get(value as object) ?? value;
  if (/^(Date|Map|Set)$/.test(tagOf(value))) return Reflect.construct(value.constructor, [value]);
  if (copies.size >= 100 || !(Array.isArray(value) || showsAll(value))) return value;
  const copy = Array.isArray(value) ? [...(value as unknown[])] : { ...value };
  copies.set(value, copy);
  for (const [name, child] of Object.entries(copy))
    Reflect.set(copy, name, snapshotOf(child, copies));
  return Object.setPrototypeOf(copy, Object.getPrototypeOf(value) as object | null);
}

export function tagOf(value: object): string {
  return Object.prototype.toString.call(value).slice('[object '.length, -1);
}

/** A decimal or an id is what its constructor makes of what its `toJSON` gives. */
function textOf(value: object & { toJSON?: () => unknown }): [string] | undefined {
  try {
    const text = value.toJSON?.();
    if (typeof text !== 'string') return undefined;
    const again = Reflect.construct(value.constructor, [text]) as typeof value;
    return again.toJSON?.() === text && isDeepStrictEqual(again, value) ? [text] : undefined;
  } catch {
    return undefined;
  }
}

/** Only a class's source tells. A mistake here can only cost a miss. */
function hasPrivates(type: object | null): boolean {
  if (typeof type !== 'function') return false;
  if (!withPrivates.has(type)) {
    const parent = Object.getPrototypeOf(type) as object | null;
    withPrivates.set(type, USES_PRIVATE.test(String(type)) || hasPrivates(parent));
  }
  return withPrivates.get(type)!;
}

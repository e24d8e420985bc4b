import { isPlain } from './parts.js';

/**
 * How a value comes back from JSON. `text`: as the types of a read say, with a `Date`, a decimal or
 * an id as its text, and without `undefined` or the properties that JSON does not list.
 */
export type Fidelity = 'exact' | 'text' | 'lossy';

/** Anything deeper is taken for a cycle. */
const DEEPEST = 1000;

export function fidelityOf(value: unknown, depth: number = 0): Fidelity {
  if (typeof value !== 'object') return fidelityOfPrimitive(value);
  if (value === null) return 'exact';
  const { toJSON } = value as { toJSON?: unknown };
  if (typeof toJSON === 'function' && typeof toJSON.call(value) !== 'object') return 'text';
  if (!isPlain(value) || depth > DEEPEST) return 'lossy';

  const isList = Array.isArray(value);
  const children = Object.values(value);
  // A list's named properties come after its items.
  if (isList && !/^\d*$/.test(Object.keys(value).at(-1) ?? '')) return 'lossy';
  const isWhole = isList
    ? children.length === value.length && Object.getOwnPropertySymbols(value).length === 0
    : children.length === Reflect.ownKeys(value).length;
  let fidelity: Fidelity = isWhole ? 'exact' : 'text';
  for (const child of children) {
    const its = fidelityOf(child, depth + 1);
    if (its === 'lossy') return its;
    if (its === 'text') fidelity = its;
  }
  return fidelity;
}

function fidelityOfPrimitive(value: unknown): Fidelity {
  if (value === undefined || Object.is(value, -0)) return 'text';
  const isKept = typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value);
  return isKept ? 'exact' : 'lossy';
}

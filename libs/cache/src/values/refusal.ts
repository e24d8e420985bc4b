import { fidelityOf } from './json.js';
import { dataOf, isInstance, isObject, strayKeyOf, tagOf } from './parts.js';

/** A value would not come back from the cache as itself. The message says where, and what to do. */
export class UnkeepableError extends TypeError {}

const PLAIN_DATA = 'Return plain data.';

/**
 * Explains why a value cannot be kept. It looks at all of it, so that a codec is advised only if that
 * will do, and with every class that it needs.
 * @param known the classes that its codec has, if it has one
 */
export function refusalOf(value: unknown, known: readonly unknown[] = []): UnkeepableError {
  const paths = new Map<unknown, string>([[value, '']]);
  const refusal = (part: unknown, problem: string): UnkeepableError => {
    const path = paths.get(part)!.slice(1);
    return new UnkeepableError(`${path ? `The value's ${path}` : 'The value'} ${problem}`);
  };
  for (const [part, path] of paths) {
    const flaw = flawIn(part);
    if (flaw) return refusal(part, flaw);
    for (const [name, child] of childrenOf(part)) {
      if (!paths.has(child)) paths.set(child, `${path}.${name}`);
    }
  }

  const parts = [...paths.keys()];
  const instances = parts.filter(isInstance);
  const names = new Set([...(known as object[]), ...instances.map((each) => each.constructor)]);
  const classes = [...names].map((type) => Reflect.get(type, 'name') as string).join(', ');
  const codec = names.size > 0 ? `classCodec({ ${classes} })` : 'richCodec()';
  const advice = `Give its definition codec: ${codec} and raise its version, or return plain data.`;
  const culprit =
    instances.find((each) => !known.includes(each.constructor)) ?? parts.find(isLossyItself);
  if (culprit === undefined)
    return refusal(value, `has a cycle, which JSON cannot hold. ${advice}`);
  return refusal(culprit, `is ${kindOf(culprit)}, which JSON cannot hold. ${advice}`);
}

/** Why none of our codecs could keep this part, whatever is in it. */
function flawIn(part: unknown): string | undefined {
  const unkeepable = (fix: string): string => `is ${kindOf(part)}, which cannot be kept. ${fix}`;
  if (typeof part === 'function' || typeof part === 'symbol') return unkeepable(PLAIN_DATA);
  if (!isObject(part)) return undefined;
  if (isInstance(part)) {
    if ('toObject' in part && 'isNew' in part) {
      return unkeepable(
        'Query with .lean(), and give its definition codec: classCodec({ ObjectId: Types.ObjectId }) and raise its version.',
      );
    }
    const isKeepable = part.constructor.name !== '' && !isPending(part) && dataOf(part);
    return isKeepable ? undefined : unkeepable(PLAIN_DATA);
  }
  const stray = strayKeyOf(part);
  if (stray === undefined) return undefined;
  const fix =
    typeof stray === 'string' && tagOf(part) !== 'Object'
      ? `Return an object, as in { items, ${stray} }.`
      : 'Copy its fields, as in Object.fromEntries(Object.entries(row)).';
  return `has the property ${String(stray)}, which would be lost. ${fix}`;
}

function childrenOf(part: unknown): [name: string, child: unknown][] {
  if (!isObject(part) || ArrayBuffer.isView(part)) return [];
  if (isInstance(part)) return Object.entries(dataOf(part)!);
  const isCollection = tagOf(part) === 'Map' || tagOf(part) === 'Set';
  return Object.entries(isCollection ? [...(part as Set<unknown>)] : part);
}

function isLossyItself(part: unknown): boolean {
  const isContainer = isObject(part) && (Array.isArray(part) || tagOf(part) === 'Object');
  return !isContainer && fidelityOf(part) === 'lossy';
}

/** An Observable, a stream or a file, whose data has yet to come. */
function isPending(value: object): boolean {
  const signs = ['then', 'subscribe', 'getStream', Symbol.asyncIterator];
  return signs.some((name) => typeof Reflect.get(value, name) === 'function');
}

function kindOf(part: unknown): string {
  if (isObject(part)) return `an instance of ${part.constructor.name || 'a class with no name'}`;
  return typeof part === 'number' ? String(part) : `a ${typeof part}`;
}

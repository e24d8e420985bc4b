const WITH_CODEC = new Set([
  'Date',
  'Map',
  'Set',
  'Buffer',
  'Uint8Array',
  'RegExp',
  'number',
  'undefined',
]);

/** The value's JSON. Throws, with the line that fixes it, if that would lose anything silently. */
export function toJson(value: unknown): string {
  let json: string;
  try {
    json = JSON.stringify(value);
  } catch (cause) {
    if (!(cause instanceof Error) || !/BigInt|circular/.test(cause.message)) throw cause;
    const fix = 'Add codec: richCodec() to its definition, or classCodec([…]) if it has classes.';
    throw new TypeError(`The value has a bigint or a cycle, which JSON cannot hold. ${fix}`);
  }
  const loss = lossIn(value, true);
  if (loss) throw refusalOf(loss.value, loss.path);
  return json;
}

/**
 * The first part of a value without cycles that would not come back from JSON as itself.
 * @param acceptsText whether a `Date`, a decimal or an id may become the text that its `toJSON`
 * gives, and `undefined` be left out, as the types of a read say
 */
export function lossIn(
  value: unknown,
  acceptsText: boolean,
): { value: unknown; path: string } | undefined {
  if (typeof value !== 'object' || value === null) {
    if (value === undefined) return acceptsText ? undefined : { value, path: '' };
    const isKept = typeof value === 'number' ? Number.isFinite(value) : isJsonPrimitive(value);
    return isKept ? undefined : { value, path: '' };
  }
  const { toJSON } = value as { toJSON?: unknown };
  if (acceptsText && typeof toJSON === 'function' && typeof toJSON.call(value) !== 'object') return;
  if (!isPlain(value)) return { value, path: '' };
  for (const name in value) {
    const loss = lossIn((value as Record<string, unknown>)[name], acceptsText);
    if (loss) return { value: loss.value, path: `.${name}${loss.path}` };
  }
}

/** An array, or an object of no class. Test runners have several of each prototype. */
export function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value) as object | null;
  return Array.isArray(prototype) || !prototype || !Object.getPrototypeOf(prototype);
}

export function refusalOf(value: unknown, path: string): TypeError {
  const isObject = typeof value === 'object' && value !== null;
  const kind = isObject ? (value.constructor as { name: string } | undefined)?.name : typeof value;
  const isLiteral = typeof value === 'number' || value === undefined;
  const what = isObject ? `an instance of ${kind}` : isLiteral ? `${value}` : `a ${kind}`;
  const where = path === '' ? 'The value' : `The value's ${path.replace(/^\./, '')}`;
  const codec = WITH_CODEC.has(kind ?? '') ? 'richCodec()' : `classCodec([${kind}])`;
  const isData = isObject ? !isPending(value) : WITH_CODEC.has(kind!);
  const fix = isData ? `Add codec: ${codec} to its definition, or return` : 'Return';
  return new TypeError(`${where} is ${what}, which JSON cannot hold. ${fix} plain data.`);
}

/** A promise, an Observable, a stream or a file, whose data has yet to come. */
export function isPending(value: object): boolean {
  const signs = ['then', 'subscribe', 'getStream', 'arrayBuffer', 'next', Symbol.asyncIterator];
  return signs.some((name) => typeof Reflect.get(value, name) === 'function');
}

function isJsonPrimitive(value: unknown): boolean {
  return typeof value !== 'function' && typeof value !== 'symbol' && typeof value !== 'bigint';
}

import { isDeepStrictEqual } from 'node:util';
import { klona } from 'klona/json';
import type { Codec } from '../core/definition.js';
import { lossIn } from '../values/json.js';
import { fingerprint, richCodec } from '../values/codecs.js';
import { decode, encode, type Encoded } from '../values/encoding.js';

/** The forms in which a route's or a method's result is stored. */
export type Packed =
  | Encoded
  | { readonly rich: unknown }
  | {
      readonly plain: unknown;
      /** Set if it has lost its classes: the refusal for a request that could tell. */
      readonly unless?: string;
    };

const RICH = richCodec<unknown>();

/** A form that gives the very same value back, with no codec. Throws if it has a class. */
export function packExactly(value: NonNullable<unknown>): Packed {
  return isJson(value) ? { plain: value } : { rich: RICH.encode(value) };
}

/** Throws if the codec would change the value, as one that is made for another shape does. */
export function encodeExactly(codec: Codec<unknown>, value: NonNullable<unknown>): Encoded {
  const encoded = encode(codec, value);
  const back = decode(codec, JSON.parse(JSON.stringify(encoded)));
  if (isDeepStrictEqual(back, value) || fingerprint(back) === (fingerprint(value) ?? ''))
    return encoded;
  throw new TypeError(
    "The definition's codec does not give back what this method has returned. Use classCodec, or give the method a definition of its own.",
  );
}

/** A value of the caller's own, which it may change. */
export function unpack(packed: Packed, codec: Codec<unknown> | undefined): unknown {
  if ('plain' in packed) return klona(packed.plain);
  return 'rich' in packed ? RICH.decode(packed.rich) : decode(codec!, packed);
}

function isJson(value: unknown): boolean {
  try {
    JSON.stringify(value); // Finds the cycles.
    return lossIn(value, false) === undefined;
  } catch {
    return false;
  }
}

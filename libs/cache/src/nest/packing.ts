import { klona } from 'klona/json';
import type { Codec } from '../core/definition.js';
import { lossIn } from '../core/json.js';
import { richCodec } from '../values/codecs.js';
import { decode, type Encoded } from '../values/encoding.js';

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

import { NotFoundException } from '@nestjs/common';
import { klona } from 'klona/json';
import type { AnyDefinition } from '../core/definition.js';
import { richCodec } from '../values/codecs.js';
import { decode, encode, type Encoded } from '../values/encoding.js';
import { fidelityOf } from '../values/json.js';
import { refusalOf } from '../values/refusal.js';

/** The forms in which a route's or a method's value is stored. */
export type Packed = Encoded | { readonly rich: unknown } | { readonly plain: unknown };

/** How a method said "not found": it threw a `NotFoundException`, or returned nothing. */
export interface Absence {
  readonly by: string;
  readonly thrown?: string | object;
  readonly returned?: null;
}

const RICH = richCodec<unknown>();

/** A form that gives the very same value back. Throws, with the fix, if there is none. */
export function pack({ codec }: AnyDefinition, value: NonNullable<unknown>): Packed {
  if (!codec)
    return fidelityOf(value) === 'exact' ? { plain: value } : { rich: RICH.encode(value) };
  const encoded = encode(codec, value);
  if (!encoded.differs) return encoded;
  throw new TypeError(
    "The definition's codec does not give back what this method has returned. Use classCodec, or give the method a definition of its own.",
  );
}

/** What `getOrLoad` would store. Throws as that would. */
export function packShared({ codec }: AnyDefinition, value: NonNullable<unknown>): unknown {
  if (codec) return encode(codec, value);
  if (fidelityOf(value) === 'lossy') throw refusalOf(value);
  return value;
}

/** A value of the caller's own, which it may change. An absence is told as the method told it. */
export function unpack({ codec }: AnyDefinition, stored: Packed | Absence): unknown {
  if ('plain' in stored) return klona(stored.plain);
  if ('rich' in stored) return RICH.decode(stored.rich);
  if ('encoded' in stored) return decode(codec!, stored);
  if (stored.thrown !== undefined) throw new NotFoundException(stored.thrown);
  return stored.returned;
}

/** Throws any other error on, since it would lose the class or the fields that a filter knows it by. */
export function absenceFrom(error: unknown, by: string): Absence {
  if (!(error instanceof NotFoundException) || error.constructor !== NotFoundException) throw error;
  const thrown = error.getResponse();
  const rebuilt = new NotFoundException(thrown);
  const isRebuilt = ([name, value]: [string, unknown]): boolean =>
    name === 'options' || value === Reflect.get(rebuilt, name);
  if (fidelityOf(thrown) !== 'exact' || !Object.entries(error).every(isRebuilt)) throw error;
  return { by, thrown };
}

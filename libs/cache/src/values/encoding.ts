import { inspect, isDeepStrictEqual } from 'node:util';
import type { AnyDefinition, Codec } from '../core/definition.js';
import { Expiring, type Content, type Format } from '../core/entry.js';
import type { Loader } from '../core/loader-call.js';
import { parseDuration } from '../core/policy.js';
import { fingerprint } from './codecs.js';
import { fidelityOf } from './json.js';
import { refusalOf } from './refusal.js';

/** What an entry holds if its definition has a codec. */
export interface Encoded {
  readonly encoded: unknown;
  /** Set if the codec gives back something else than it was given. */
  readonly differs?: true;
}

/** Follows JSON that is not exactly the value which was loaded. Parsers ignore it. */
const INEXACT = ' ';

export function formatOf({ codec }: AnyDefinition): Format {
  return {
    toJson(value): string {
      const fidelity = fidelityOf(value);
      if (fidelity === 'lossy') throw refusalOf(value);
      return JSON.stringify(value) + (fidelity === 'exact' ? '' : INEXACT);
    },
    assertReadable(value): void {
      if (codec) decode(codec, value);
    },
  };
}

/** Whether a read of this content gives the very value that its loader returned. */
export function isExact({ codec }: AnyDefinition, { json, value }: Content): boolean {
  return codec ? !(value as Encoded).differs : !json.endsWith(INEXACT);
}

/** Throws if the codec cannot read what it has written, so that it is never stored. */
export function encode(codec: Codec<unknown>, value: NonNullable<unknown>): Encoded {
  const encoded = codec.encode(value);
  const back = decode(codec, JSON.parse(JSON.stringify({ encoded })));
  // The first comparison fails where a test runner has prototypes of its own.
  const isSame = isDeepStrictEqual(back, value) || fingerprint(back) === (fingerprint(value) ?? '');
  return isSame ? { encoded } : { encoded, differs: true };
}

/** A value of the caller's own. Throws for an entry that another codec, or none, has written. */
export function decode(codec: Codec<unknown>, stored: unknown): unknown {
  const { encoded } = stored as Encoded;
  if (encoded === undefined) throw new TypeError("A codec's encode must return JSON.");
  return codec.decode(encoded);
}

/** A loader of what is to be stored. */
export function encoding(definition: AnyDefinition, loader: Loader): Loader {
  if (!definition.codec && !definition.lifetime && !definition.freshFor) return loader;
  return async (context) => toStorable(definition, await loader(context));
}

export function toStorable(definition: AnyDefinition, value: unknown): unknown {
  if (value === undefined || value === null) return value;
  const { codec } = definition;
  return withLifetime(definition, value, codec ? encode(codec, value) : value);
}

/** Gives the `stored` form of a value the times that its definition reads from the value. */
export function withLifetime(
  definition: AnyDefinition,
  value: NonNullable<unknown>,
  stored: unknown,
): unknown {
  if (!definition.lifetime && !definition.freshFor) return stored;
  const millisBy = (option: 'lifetime' | 'freshFor'): number => {
    const given = definition[option] ? definition[option](value) : Infinity;
    const millis = typeof given === 'number' ? given : parseDuration(given);
    if (!Number.isNaN(millis)) return Math.max(0, Math.floor(millis));
    throw new TypeError(
      `Cache "${definition.name}": ${option} must return milliseconds or a duration such as "10m", not ${inspect(given)}.`,
    );
  };
  return new Expiring(stored, millisBy('lifetime'), millisBy('freshFor'));
}

export function valueOf({ codec }: AnyDefinition, { found, value }: Content): unknown {
  return codec && found ? decode(codec, value) : value;
}

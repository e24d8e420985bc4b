import { inspect } from 'node:util';
import type { AnyDefinition, Codec } from '../core/definition.js';
import { Expiring, type Content, type Format } from '../core/entry.js';
import type { Loader } from '../core/loader-call.js';
import { parseDuration, type Policy } from '../core/policy.js';
import { toJson } from './json.js';

/** What an entry holds if its definition has a codec. */
export interface Encoded {
  readonly encoded: unknown;
}

export function formatOf({ codec }: AnyDefinition, { maxValueBytes }: Policy): Format {
  return {
    toJson(value): string {
      const json = toJson(value);
      const size = Buffer.byteLength(json);
      if (size <= maxValueBytes) return json;
      throw new RangeError(
        `The value is ${size} bytes as JSON, and maxValueBytes allows ${maxValueBytes}. Cache it in parts, or raise that option.`,
      );
    },
    assertReadable(value): void {
      if (codec) decode(codec, value);
    },
  };
}

/** Throws if the value would not come back, so that it is never stored. */
export function encode(codec: Codec<unknown>, value: NonNullable<unknown>): Encoded {
  const stored = { encoded: codec.encode(value) };
  decode(codec, JSON.parse(JSON.stringify(stored)));
  return stored;
}

/** A value of the caller's own. Throws for an entry that another codec, or none, has written. */
export function decode(codec: Codec<unknown>, stored: unknown): unknown {
  const { encoded } = stored as Encoded;
  if (encoded === undefined) throw new TypeError("A codec's encode must return JSON.");
  return codec.decode(encoded);
}

/** A loader of what is to be stored. */
export function encoding(definition: AnyDefinition, loader: Loader): Loader {
  if (!definition.codec && !definition.lifetime) return loader;
  return async (context) => toStorable(definition, await loader(context));
}

export function toStorable(definition: AnyDefinition, value: unknown): unknown {
  if (value === undefined || value === null) return value;
  const { codec } = definition;
  return withLifetime(definition, value, codec ? encode(codec, value) : value);
}

/** Gives the `stored` form of a value the lifetime that its definition reads from the value. */
export function withLifetime(
  definition: AnyDefinition,
  value: NonNullable<unknown>,
  stored: unknown,
): unknown {
  if (!definition.lifetime) return stored;
  const given = definition.lifetime(value);
  const millis = typeof given === 'number' ? given : parseDuration(given);
  if (!Number.isNaN(millis)) {
    return new Expiring(stored, Math.max(0, Math.floor(millis)));
  }
  throw new TypeError(
    `Cache "${definition.name}": lifetime must return milliseconds or a duration such as "10m", not ${inspect(given)}.`,
  );
}

export function valueOf({ codec }: AnyDefinition, { found, value }: Content): unknown {
  return codec && found ? decode(codec, value) : value;
}

import type { AnyDefinition, Codec } from '../core/definition.js';
import type { Content, Format } from '../core/entry.js';
import type { Loader } from '../core/load.js';
import type { Policy } from '../core/policy.js';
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
export function encoding({ codec }: AnyDefinition, loader: Loader): Loader {
  if (codec === undefined) return loader;
  return async (context) => {
    const value = await loader(context);
    return value === undefined || value === null ? value : encode(codec, value);
  };
}

export function valueOf({ codec }: AnyDefinition, { found, value }: Content): unknown {
  return codec && found ? decode(codec, value) : value;
}

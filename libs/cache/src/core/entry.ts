import type { Stamps, StoredContent, StoredEntry } from './store.js';

/** What a `Value` is once cached: its JSON form, frozen. "Not found" is `undefined`. */
export type Cached<Value> = unknown extends Value
  ? unknown
  : Value extends null | undefined
    ? undefined
    : FrozenJson<Value>;

/** Ours and exported, as an app's declaration files cannot name a dependency's types. */
export type FrozenJson<Value> = unknown extends Value
  ? Value
  : Value extends string | number | boolean | null | undefined
    ? Value
    : Value extends { toJSON(): infer Json }
      ? FrozenJson<Json>
      : Value extends readonly unknown[]
        ? number extends Value['length']
          ? readonly FrozenJson<Value[number]>[]
          : { readonly [Index in keyof Value]: FrozenJson<Value[Index]> }
        : { readonly [Key in keyof Value]: FrozenJson<Value[Key]> };

/** A loader's way to say "not found" with a reason, which is cached with it. */
export class NotFound {
  constructor(readonly reason: unknown) {}
}

/** A loader's way to give a value that may be served, and is fresh, for so many milliseconds at most. */
export class Expiring {
  constructor(
    readonly value: unknown,
    readonly lifetimeMs: number,
    readonly freshMs: number,
  ) {}
}

/** What may be stored, and what of the stored is usable. Both throw to say no. */
export interface Format {
  toJson(value: unknown): string;
  assertReadable(value: unknown): void;
}

/** Content, and when it was built, turns stale and dies, by this process's clock. */
export interface Entry {
  readonly content: Content;
  readonly builtAt: number;
  readonly freshUntil: number;
  readonly expiresAt: number;
  readonly buildMs: number;
  /** The key's stamps when this was last known to be current, if the store has ever told them. */
  readonly stamps: Stamps | undefined;
  /** False if the store could not take it. */
  readonly isShared: boolean;
}

/**
 * What one load produced. The value always comes from the JSON text, also in the process that
 * loaded it, so a miss and a hit cannot differ; and it is frozen, because all callers share it.
 */
export class Content implements StoredContent {
  readonly loadId: string;
  readonly found: boolean;
  /** The value or, if nothing was found, the reason. */
  readonly json: string;
  readonly value: unknown;
  /** An estimate of the heap that it takes. */
  readonly bytes: number;
  private promised: Promise<unknown> | undefined;

  /** Throws if the text is not JSON. */
  constructor({ loadId, found, json }: StoredContent) {
    const parsed: unknown = JSON.parse(json);
    this.loadId = loadId;
    this.found = found;
    this.json = json;
    this.value = found ? parsed : undefined;
    this.bytes = 600 + 2 * json.length + freezeAndWeigh(parsed);
  }

  static of(loadId: string, loaded: unknown, format: Format): Content {
    if (loaded instanceof Expiring) return Content.of(loadId, loaded.value, format);
    const found = loaded !== undefined && loaded !== null && !(loaded instanceof NotFound);
    const payload = loaded instanceof NotFound ? loaded.reason : loaded;
    return new Content({ loadId, found, json: format.toJson(payload ?? null) });
  }

  /** The value as a promise that is made once, so that a hit makes none. */
  get promise(): Promise<unknown> {
    return (this.promised ??= Promise.resolve(this.value));
  }
}

/** Counts the store's times from when it was asked, so that a slow reply lengthens no life. */
export function entryFrom(
  content: Content,
  { age, freshFor, livesFor, buildMs }: Omit<StoredEntry, keyof StoredContent>,
  stamps: Stamps | undefined,
  askedAt: number,
): Entry {
  const [builtAt, freshUntil, expiresAt] = [askedAt - age, askedAt + freshFor, askedAt + livesFor];
  return { content, builtAt, freshUntil, expiresAt, buildMs, stamps, isShared: true };
}

/** An entry for those who are waiting now, and nobody after them. */
export function unkept(content: Content, stamps: Stamps | undefined, now: number): Entry {
  return entryFrom(content, { age: 0, freshFor: 0, livesFor: 0, buildMs: 0 }, stamps, now);
}

/** Small arrays and objects take many times their text, so the bytes are counted by the shape. */
function freezeAndWeigh(value: unknown): number {
  if (typeof value === 'string') return 16 + value.length;
  if (typeof value !== 'object' || value === null) return 8;
  let bytes = 48;
  for (const child of Array.isArray(value) ? value : Object.values(value)) {
    bytes += 12 + freezeAndWeigh(child);
  }
  Object.freeze(value);
  return bytes;
}

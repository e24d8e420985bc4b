import type { Type } from '@nestjs/common';
import { klona } from 'klona';
import { andThen } from '../core/eventual.js';
import { isPlain, lossIn, refusalOf, toJson } from '../values/json.js';
import { CallKey, partsOf } from './call-key.js';
import { notFound, type Call, type Entries, type Result } from './entries.js';
import type { Input, Method, MethodSpec } from './metadata.js';
import { packExactly, unpack, type Packed } from './packing.js';

/** One `@Cacheable` method. The constructor throws if the key could not see all its parameters. */
export class CachedMethod {
  constructor(
    private readonly spec: MethodSpec,
    owner: Type,
    private readonly entries: Entries,
  ) {
    const { name, original, toArgs } = spec;
    const types = Reflect.getMetadata('design:paramtypes', owner.prototype as object, name) as
      unknown[] | undefined;
    const declared = Math.max(original.length, types?.length ?? 0);
    // The second parameter of a declared loader is its `{ signal }`.
    const seen = toArgs ? namedBy(toArgs) : entries.shares ? 2 : 1;
    if (declared <= seen) return;
    throw new TypeError(
      `it has ${declared} parameters, and the key would see ${seen}. Name them all in the option args, with no defaults, as in { args: (shop: string, id: string) => ({ shop, id }) }.`,
    );
  }

  call(instance: object, params: unknown[]): Promise<unknown> {
    const { spec, entries } = this;
    try {
      const key = this.keyOf(spec.toArgs ? spec.toArgs(...params) : params[0], params);
      const copies = params.map((each, at) => (entries.shares && at > 0 ? each : klona(each)));
      const call = new MethodCall(key, spec.original, instance, copies);
      return Promise.resolve(andThen(entries.read(call), this.resultOf));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  private keyOf(args: unknown, params: unknown[]): CallKey {
    const { reader, shares } = this.entries;
    const isRecord = typeof args === 'object' && args !== null && isPlain(args);
    const isWatched = isRecord && !Array.isArray(args);
    const key = new CallKey(reader, args, isWatched);
    if (isWatched) {
      for (const name in args) {
        const value = (args as Input)[name];
        if (!key.fieldsRead.includes(name)) key.add(name, value);
        else if (!shares) key.add(name, partsOf(value));
      }
    } else if (reader.definition.key === undefined) key.add('its argument', args);
    else if (!shares) key.add('its argument', partsOf(args));
    // A rest parameter hides from the constructor how many there are.
    if (!this.spec.toArgs && !shares && params.length > 1)
      key.add('its arguments', params.slice(1));
    return key;
  }

  private readonly resultOf = ({ answer, stored }: Result): unknown =>
    answer.entry.content.found
      ? unpack(stored as Packed, this.spec.definition.codec)
      : notFound(stored);
}

class MethodCall implements Call {
  readonly audience: undefined;

  constructor(
    readonly key: CallKey,
    private readonly method: Method,
    private readonly instance: object,
    private readonly params: unknown[],
  ) {}

  run(): unknown {
    return this.method.apply(this.instance, this.params);
  }

  pack(value: NonNullable<unknown>, isShared: boolean): Packed {
    if (isShared) refuseUnlessJson(value);
    return packExactly(value);
  }

  readsMore(): boolean {
    return false;
  }
}

/** A shared entry is plain JSON, in which a `Date` would turn into text behind the method's types. */
function refuseUnlessJson(value: unknown): void {
  toJson(value);
  const loss = lossIn(value, false);
  if (loss) throw refusalOf(loss.value, loss.path);
}

/** With none, it takes a rest parameter or has no use for any. */
function namedBy({ length }: { length: number }): number {
  return length === 0 ? Infinity : length;
}

import { andThen } from '../core/eventual.js';
import { isObject, isPlain, showsAll, snapshotOf } from '../values/parts.js';
import { CallKey, FieldsRead } from './call-key.js';
import { Call } from './call.js';
import type { Entries } from './entries.js';
import type { MethodSpec } from './metadata.js';
import { unpack } from './packing.js';

/** One `@Cacheable` method. The constructor throws if the key could not see all its parameters. */
export class CachedMethod {
  constructor(
    readonly spec: MethodSpec,
    private readonly entries: Entries,
  ) {
    const { prototype, name, original, args } = spec;
    const types = Reflect.getMetadata('design:paramtypes', prototype, name) as
      unknown[] | undefined;
    const declared = Math.max(original.length, types?.length ?? 0);
    // A function with no length takes a rest parameter. A declared loader is also given `{ signal }`.
    const seen = args ? args.length || Infinity : entries.shares ? 2 : 1;
    if (declared <= seen) return;
    throw new TypeError(
      `it has ${declared} parameters, and the key would see ${seen}. Name them all in the option args, with no defaults, as in { args: (shop: string, id: string) => ({ shop, id }) }.`,
    );
  }

  call(instance: object, params: unknown[]): Promise<unknown> {
    const { when, definition } = this.spec;
    const call = new MethodCall(this, instance, params);
    const makeKey = (): CallKey | undefined =>
      !when || when(...params) ? (call.key = this.keyOf(params)) : undefined;
    try {
      const reading = this.entries.read(call, makeKey);
      if (reading instanceof Promise) call.takeSnapshot();
      const answer = andThen(reading, (result) =>
        result ? unpack(definition, result.stored) : call.uncached(),
      );
      return Promise.resolve(answer);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Different arguments get different keys, unless `args` or `@Loads` declares them the same. */
  keyOf(params: unknown[]): CallKey {
    const { spec, entries } = this;
    const args = spec.args ? spec.args(...params) : params[0];
    const key = entries.shares && spec.definition.key ? this.sharedKey(args) : this.ownKey(args);
    for (let at = 1; !spec.args && at < params.length; at++) {
      if (!entries.shares || !isLoadContext(params[at])) key.add(`argument ${at + 1}`, params[at]);
    }
    return key;
  }

  private ownKey(args: unknown): CallKey {
    const id = this.spec.definition.key ? this.entries.reader.idOf(args) : '';
    const type = typeof args;
    // An id that spells the argument needs no digest beside it.
    const isSpelled = (type === 'string' || type === 'number') && id !== '' && String(args) === id;
    const key = new CallKey(id, args, undefined, type === 'number' ? type : '');
    if (!isSpelled) key.add('argument 1', args);
    return key;
  }

  private sharedKey(args: unknown): CallKey {
    const { reader } = this.entries;
    const isRecord = isObject(args) && showsAll(args);
    const read = new FieldsRead();
    const id = reader.idOf(isRecord ? read.watch(args) : args);
    const key = new CallKey(id, args, undefined, reader.typesOf(args));
    for (const [name, value] of isRecord ? Object.entries(args) : []) {
      if (!read.names.includes(name)) key.add(name, value);
    }
    return key;
  }
}

/** The method runs after its call, when the caller may have changed the objects that it passed. */
class MethodCall extends Call {
  readonly takesJson: boolean = false;
  key: CallKey | undefined;
  private snapshot: unknown[] | undefined;

  constructor(
    private readonly method: CachedMethod,
    private readonly instance: object,
    private params: unknown[],
  ) {
    super();
  }

  takeSnapshot(): void {
    if (!this.params.some(isObject)) return;
    this.snapshot = snapshotOf(this.params) as unknown[];
    this.key!.args = snapshotOf(this.key!.args);
  }

  /** An object may matter by its identity, so the snapshot is used only if it has to be. */
  async run(): Promise<unknown> {
    if (this.snapshot && !this.givesKey()) this.params = this.snapshot;
    return this.method.spec.original.apply(this.instance, this.params);
  }

  assertRepeatable(): void {
    if (this.givesKey()) return;
    throw new TypeError('An argument changed while the method ran. Change a copy of it.');
  }

  private givesKey(): boolean {
    try {
      const { id, ending } = this.method.keyOf(this.params);
      return id === this.key!.id && ending === this.key!.ending;
    } catch {
      return false;
    }
  }
}

function isLoadContext(value: unknown): boolean {
  if (!isObject(value) || !(Reflect.get(value, 'signal') instanceof AbortSignal)) return false;
  return !isPlain(value) || Object.keys(value).length === 1;
}

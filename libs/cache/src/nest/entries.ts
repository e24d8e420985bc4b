import type { Type } from '@nestjs/common';
import { NotFound, type Content } from '../core/entry.js';
import { KeyChangedError } from '../core/errors.js';
import type { Eventual } from '../core/eventual.js';
import { withAudience } from '../core/key.js';
import type { LoadContext } from '../core/loader-call.js';
import type { Reader } from '../core/reader.js';
import { wasLoadedFor } from '../core/stamps.js';
import type { Answer } from '../core/waiters.js';
import { isExact, withLifetime } from '../values/encoding.js';
import { UnkeepableError } from '../values/refusal.js';
import { digest, type CallKey } from './call-key.js';
import type { Call } from './call.js';
import type { Spec } from './metadata.js';
import { absenceFrom, pack, packShared, type Absence, type Packed } from './packing.js';

/** An entry that answers a call. */
export class Result {
  constructor(
    readonly id: string,
    readonly key: CallKey,
    readonly answer: Answer,
    readonly stored: Packed | Absence,
  ) {}
}

/** Stands for a value that could not be kept, and is stored as briefly as a "not found". */
interface Marker {
  readonly unkept: string;
}

/**
 * The entries of one route or method. They sit under the definition's keys, so that one invalidation
 * reaches all, and under a name of their own, since another method may give another answer.
 */
export class Entries {
  private readonly suffix: string;

  /**
   * @param label names the route or method in logs
   * @param shares whether it is declared to return what the definition's loader does
   */
  constructor(
    readonly reader: Reader,
    private readonly name: string,
    private readonly label: string,
    readonly shares: boolean,
  ) {
    this.suffix = withAudience('', name);
  }

  /**
   * The entry that answers the call, or `undefined` if the call is to be `uncached`. It rejects only
   * as the method does, or with `CacheUnavailableError`.
   * @param makeKey gives none for a call that is not to be cached, and throws for one that cannot be
   */
  read(call: Call, makeKey: () => CallKey | undefined): Eventual<Result | undefined> {
    try {
      const key = makeKey();
      return key && this.readAt(key, call, this.shares && key.isJustTheKey);
    } catch (mistake) {
      return this.report(messageOf(mistake));
    }
  }

  private readAt(key: CallKey, call: Call, isShared: boolean): Eventual<Result | undefined> {
    const id = isShared ? key.id : key.id + this.suffix + key.ending;
    const load = (context: LoadContext): Promise<unknown> => this.load(call, context, isShared);
    const answer = this.reader.read(id, load, key.args, key.audience);
    if (!(answer instanceof Promise)) return this.judge(id, key, call, answer, isShared);
    return answer.then(
      (settled) => this.judge(id, key, call, settled, isShared),
      (error: unknown) => {
        call.isAnswered = true;
        // It has joined a `getOrLoad` whose loader was not run.
        if (error instanceof KeyChangedError) return undefined;
        if (isShared && error instanceof UnkeepableError) return this.report(error.message);
        throw error;
      },
    );
  }

  private judge(
    id: string,
    key: CallKey,
    call: Call,
    answer: Answer,
    isShared: boolean,
  ): Eventual<Result | undefined> {
    const stored = this.storedIn(answer.entry.content, isShared);
    const suits = !isShared || this.suits(answer.entry.content, stored, key, call);
    if (!suits && !call.result) return this.readAt(key, call, false);
    call.isAnswered = true;
    if ('unkept' in stored) return this.report(stored.unkept);
    return suits && !call.isUnkept ? new Result(id, key, answer, stored) : undefined;
  }

  /** Whether an entry that any loader of the definition may have made is what this call would give. */
  private suits(content: Content, stored: object, { types }: CallKey, call: Call): boolean {
    const { definition } = this.reader;
    if (types !== undefined && !wasLoadedFor(content.loadId, types)) return false;
    // Another loader's "not found" does not tell how this method would say it.
    if (!content.found) return (stored as Absence).by === this.name;
    return isExact(definition, content) || (!definition.codec && call.takesJson);
  }

  private async load(call: Call, context: LoadContext, isShared: boolean): Promise<unknown> {
    const { definition } = this.reader;
    const value = await (call.result = call.run(context)).then(
      (returned) => returned ?? new NotFound({ by: this.name, returned }),
      (error: unknown) => new NotFound(absenceFrom(error, this.name)),
    );
    try {
      call.assertRepeatable();
      if (value instanceof NotFound) return value;
      return withLifetime(definition, value, (isShared ? packShared : pack)(definition, value));
    } catch (mistake) {
      call.keepToItself(value);
      // `getOrLoad` would take a marker for "not found", and is owed its refusal.
      if (isShared) throw new UnkeepableError(messageOf(mistake));
      return new NotFound({ unkept: messageOf(mistake) } satisfies Marker);
    }
  }

  private storedIn({ found, value, json }: Content, isShared: boolean): Result['stored'] | Marker {
    if (!found) return (JSON.parse(json) as Absence | Marker | null) ?? { by: '' };
    return isShared && !this.reader.definition.codec ? { plain: value } : (value as Packed);
  }

  private report(reason: string): undefined {
    const { deps, name } = this.reader;
    deps.emit({ type: 'uncached', cache: name, call: this.label, reason });
  }
}

/** The same in every process of a release. The method's source is a safeguard that costs only misses. */
export function entryNameOf(spec: Spec, owner: Type, address: unknown, release?: string): string {
  const { prototype, name, original, definition } = spec;
  const code = [release, prototype.constructor.name, String(original)];
  const traits = [code, address, 'viewInputs' in spec && spec.viewInputs, !!definition.codec];
  return `${owner.name}.${name}.${digest(JSON.stringify(traits), 8)}`;
}

export function messageOf(mistake: unknown): string {
  return mistake instanceof Error ? mistake.message : String(mistake);
}

import { hash } from 'node:crypto';
import { NotFoundException, type Type } from '@nestjs/common';
import { NotFound, type Content } from '../core/entry.js';
import { andThen, type Eventual } from '../core/eventual.js';
import { lossIn } from '../values/json.js';
import { joinSegments, withAudience, type Audience } from '../core/key.js';
import type { LoadContext } from '../core/loader-call.js';
import type { Reader } from '../core/reader.js';
import type { Answer } from '../core/waiters.js';
import { withLifetime } from '../values/encoding.js';
import type { CallKey } from './call-key.js';
import type { Spec } from './metadata.js';
import { encodeExactly, type Packed } from './packing.js';

/**
 * One call of a cached route or method. Make it, and what it holds, with `new`. Misses keep these
 * alive for long, and after a run of them V8 would allocate an object literal as long-lived for good,
 * which keeps every later request from being collected young and makes hits half as dear again.
 */
export interface Call {
  readonly key: CallKey;
  readonly audience: Audience | undefined;
  run(context: LoadContext): unknown;
  /** For a definition with no codec. */
  pack(value: NonNullable<unknown>, isShared: boolean): Eventual<Packed>;
  /** Asked after `run`. It is stored with the result, so that other processes learn of it. */
  readsMore(): boolean;
}

/** How a method said "not found": it threw a `NotFoundException`, or returned nothing. */
interface Absence {
  readonly by: string;
  readonly thrown?: string | object;
  readonly returned?: null;
}

export interface Result {
  readonly id: string;
  readonly answer: Answer;
  readonly stored: (Packed | Absence) & { readonly readsMore?: true };
}

/**
 * The entries of one route or method. They sit under the definition's keys, so that one invalidation
 * reaches all, and under a name of their own, since another method may give another answer.
 */
export class Entries {
  private readonly suffix: string;

  /** @param shares whether it is declared to return what the definition's loader does */
  constructor(
    readonly reader: Reader,
    readonly name: string,
    readonly shares: boolean,
  ) {
    this.suffix = withAudience('', name);
  }

  read(call: Call): Eventual<Result> {
    const { key, audience } = call;
    if (!this.shares || key.rest !== '' || audience !== undefined) return this.readOwn(call);
    return andThen(this.readAt(key.id, call, true), (result) =>
      // Another loader's "not found" does not tell how this method would say it.
      result.answer.entry.content.found || (result.stored as Absence).by === this.name
        ? result
        : this.readOwn(call),
    );
  }

  private readOwn(call: Call): Eventual<Result> {
    const { key, audience } = call;
    let id = key.id + this.suffix;
    if (key.rest !== '') id += `.${digest(key.rest, 22)}`;
    if (audience !== undefined) id += `:${joinSegments([audience].flat())}`;
    return this.readAt(id, call, false);
  }

  private readAt(id: string, call: Call, isShared: boolean): Eventual<Result> {
    const load = (context: LoadContext): Promise<unknown> => this.load(call, context, isShared);
    return andThen(this.reader.read(id, load, call.key.args, call.audience), (answer) => ({
      id,
      answer,
      stored: this.storedIn(answer.entry.content, isShared),
    }));
  }

  private async load(call: Call, context: LoadContext, isShared: boolean): Promise<unknown> {
    const { definition } = this.reader;
    const { codec } = definition;
    const noted = <Stored extends object>(stored: Stored): Stored =>
      call.readsMore() ? { ...stored, readsMore: true } : stored;
    let value: unknown;
    try {
      value = await call.run(context);
    } catch (error) {
      if (!isPlainNotFound(error)) throw error;
      return new NotFound(noted({ by: this.name, thrown: error.getResponse() }));
    }
    if (value === undefined || value === null) {
      return new NotFound(noted({ by: this.name, returned: value }));
    }
    const packed = codec ? encodeExactly(codec, value) : await call.pack(value, isShared);
    return withLifetime(definition, value, isShared && !codec ? value : noted(packed));
  }

  private storedIn({ found, value, json }: Content, isShared: boolean): Result['stored'] {
    if (!found) return (JSON.parse(json) as Absence | null) ?? { by: '' };
    return isShared && !this.reader.definition.codec ? { plain: value } : (value as Packed);
  }
}

/** Says "not found" as the method did. */
export function notFound(stored: Result['stored']): null | undefined {
  const { thrown, returned } = stored as Absence;
  if (thrown !== undefined) throw new NotFoundException(thrown);
  return returned;
}

/** The same in every process that runs this code, and another once the method's code has changed. */
export function entryNameOf(spec: Spec, owner: Type, address: unknown): string {
  const { name, original, definition } = spec;
  const traits = [
    'as returned',
    String(original),
    address,
    'view' in spec,
    definition.codec !== undefined,
  ];
  return `${owner.name}.${name}.${digest(JSON.stringify(traits), 6)}`;
}

/** Any other would lose its class or its fields, by which a filter may know it. */
function isPlainNotFound(error: unknown): error is NotFoundException {
  if (!(error instanceof NotFoundException)) return false;
  const response = error.getResponse();
  const rebuilt = new NotFoundException(response);
  return (
    error.constructor === NotFoundException &&
    lossIn(response, false) === undefined &&
    Object.entries(error).every(
      ([name, value]) => name === 'options' || value === Reflect.get(rebuilt, name),
    )
  );
}

function digest(text: string, length: number): string {
  return hash('sha256', text, 'base64url').slice(0, length);
}

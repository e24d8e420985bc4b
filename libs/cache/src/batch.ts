import { AsyncResource } from 'node:async_hooks';
import { KeyChangedError } from './core/errors.js';
import { Permit } from './core/limiter.js';
import { LoaderCall, type LoadContext, type Wanted } from './core/loader-call.js';
import type { Copy } from './core/near-cache.js';
import { isCopy, type Reader } from './core/reader.js';
import type { Source } from './core/source.js';
import type { Answer } from './core/waiters.js';
import { toStorable } from './values/encoding.js';

/** Gives a value for each of `missing`, in its order. `null` and `undefined` mean "not found". */
export type BatchLoader<Args = unknown, Value = unknown> = (
  missing: Args[],
  context: LoadContext,
) => readonly (Value | null | undefined)[] | PromiseLike<readonly (Value | null | undefined)[]>;

/** The loads that the loader's next call is for, and their values by id. */
interface NextCall {
  readonly loads: Wanted[];
  readonly values: Promise<Map<string, unknown>>;
}

const MOST_KEYS = 1000;

/** The answers in the order of `list`. */
export async function readMany(
  reader: Reader,
  list: readonly unknown[],
  loader: BatchLoader,
): Promise<Answer[]> {
  const answers = await new Batch(reader, list, loader).read();
  // A hit is held until the slowest miss has ended, and may have reached its lifetime by then.
  const unrenewed = new Set(reader.definition.lifetime ? answers.keys() : []);
  for (;;) {
    const now = reader.deps.clock.now();
    const ended = [...unrenewed].filter((at) => {
      const { builtAt, expiresAt } = answers[at]!.entry;
      return builtAt < expiresAt && expiresAt <= now;
    });
    if (ended.length === 0) return answers;
    const again = ended.map((at) => list[at]);
    for (const [index, answer] of (await new Batch(reader, again, loader).read()).entries()) {
      answers[ended[index]!] = answer;
      unrenewed.delete(ended[index]!);
    }
  }
}

/**
 * One read of many keys. Each key is read as any other, with its own flight, lock and fence.
 * The keys whose locks this process gets share one permit and one call of the loader.
 *
 * That call waits for the store's replies, and never for another load. So batches that overlap
 * cannot deadlock, in whatever order they name their keys.
 */
class Batch implements Source {
  permit: Permit = new Permit();
  private readonly asyncContext: AsyncResource = new AsyncResource('CacheLoad');
  private readonly ids: string[];
  private readonly argsById: Map<string, unknown>;
  private readonly answers: Map<string, Answer> = new Map();
  /** Ends once the store has been heard on the copies. Any of them may turn out to be a miss. */
  private confirming: Promise<unknown> | undefined;
  private reading: Promise<unknown> | undefined;
  private next: NextCall | undefined;
  private isWaiting: boolean = false;
  private readonly since: number;

  constructor(
    private readonly reader: Reader,
    list: readonly unknown[],
    private readonly loader: BatchLoader,
  ) {
    if (list.length > MOST_KEYS) {
      throw new RangeError(
        `getOrLoadMany takes up to ${MOST_KEYS} keys, and was given ${list.length} of "${reader.name}". Split the list.`,
      );
    }
    this.since = reader.deps.clock.now();
    this.ids = list.map((args) => reader.idOf(args));
    this.argsById = new Map(this.ids.map((id, index) => [id, list[index]]));
  }

  /** In the order of the list. A key that it names twice is read once. */
  async read(): Promise<Answer[]> {
    const { reader, answers } = this;
    const unshared: string[] = [];
    const copies: Copy[] = [];
    const reads: Promise<unknown>[] = [];
    for (const [id, args] of this.argsById) {
      if (reader.isUnshared(id, args)) {
        unshared.push(id);
        continue;
      }
      const found = reader.fromMemory(id);
      if (found === undefined) reads.push(this.readThrough(id));
      else if (isCopy(found)) copies.push(found);
      else answers.set(id, found);
    }
    if (copies.length > 0) reads.push(this.readConfirmed(copies));
    if (unshared.length > 0) reads.push(this.readUnshared(unshared));
    await (this.reading = Promise.all(reads));
    return this.ids.map((id) => answers.get(id)!);
  }

  asksFor(id: string): boolean {
    return this.argsById.has(id);
  }

  async load(wanted: Wanted): Promise<unknown> {
    const { loads, values } = (this.next ??= this.startGathering());
    loads.push(wanted);
    return (await values).get(wanted.key.id);
  }

  /** The batch has one span, however many of its keys wait. */
  waitFor<Reply>(answer: Promise<Reply>): Promise<Reply> {
    if (this.isWaiting) return answer;
    this.isWaiting = true;
    const { deps, name } = this.reader;
    const all = async (): Promise<unknown> => {
      await Promise.allSettled([answer]); // By then `reading` is set.
      return this.reading;
    };
    deps.trace('wait', name, this.argsById.size, all).catch(() => undefined);
    return answer;
  }

  private async readConfirmed(copies: readonly Copy[]): Promise<unknown> {
    const confirmed = await (this.confirming = this.reader.confirm(copies));
    const reads: Promise<unknown>[] = [];
    copies.forEach(({ key: { id } }, at) => {
      const answer = confirmed[at];
      if (answer) this.answers.set(id, answer);
      else reads.push(this.readThrough(id));
    });
    return Promise.all(reads);
  }

  private async readThrough(id: string): Promise<void> {
    const key = this.reader.keyOf(id, this.argsById.get(id));
    const reading = this.reader.readThrough({ key, source: this }, this.since);
    const answer = await reading.catch((error: unknown) => {
      // It has joined a `getOrLoad` whose loader was not run.
      if (!(error instanceof KeyChangedError)) throw error;
    });
    if (answer) this.answers.set(id, answer);
    else await this.readThrough(id);
  }

  private async readUnshared(ids: readonly string[]): Promise<void> {
    const values = await this.reader.loadUnshared(ids, (context) => this.call(ids, context));
    for (const id of ids) this.answers.set(id, this.reader.answerWith(values.get(id)));
  }

  private startGathering(): NextCall {
    const loads: Wanted[] = [];
    return { loads, values: this.callOnceGathered(loads) };
  }

  /** A key whose lock comes later, as when its holder has failed, goes to another call. */
  private async callOnceGathered(loads: Wanted[]): NextCall['values'] {
    const { reader } = this;
    await this.confirming;
    await Promise.all([...this.argsById.keys()].map(async (id) => reader.flights.get(id)?.asked()));
    [this.next, this.permit] = [undefined, new Permit()];
    const locked = new Set(loads.map(({ key }) => key.id));
    const ids = [...this.argsById.keys()].filter((id) => locked.has(id));
    return new LoaderCall(reader, loads).run(
      (context) => this.call(ids, context),
      this.asyncContext,
    );
  }

  private async call(ids: readonly string[], context: LoadContext): NextCall['values'] {
    const { name, definition } = this.reader;
    const missing = ids.map((id) => this.argsById.get(id));
    const values: unknown = await this.loader(missing, context);
    if (ids.some((id, index) => !Object.is(missing[index], this.argsById.get(id)))) {
      throw new TypeError(
        `A loader of "${name}" changed its list of keys, so the order of its values is in doubt. Sort or split a copy.`,
      );
    }
    if (Array.isArray(values) && values.length === ids.length) {
      return new Map(ids.map((id, index) => [id, toStorable(definition, values[index])]));
    }
    const got = Array.isArray(values) ? `${values.length} values` : 'no array';
    throw new TypeError(
      `A loader of "${name}" was given ${ids.length} keys, and returned ${got}. Return one value for each key, in their order, with undefined for one that is not found.`,
    );
  }
}

import type { Audience } from '../core/key.js';
import type { Request } from '../http/transport.js';
import { fingerprint } from '../values/codecs.js';
import { CallKey, FieldsRead, partsOf } from './call-key.js';
import type { Entries } from './entries.js';
import type { Input, RouteSpec } from './metadata.js';
import type { Parameters } from './parameters.js';
import { fieldsOf, isWhole, merge, untakenFrom, type Source } from './sources.js';

/** What real requests have shown about a route. It is replaced, never changed. */
interface Known {
  /** The handler looks at more of a query object than the key does. */
  readonly readsMore: boolean;
  /** What the view has read so far, if it has run. */
  readonly viewReads: Pick<FieldsRead, 'names' | 'all'> | undefined;
}

/** Who gets an input: the handler for `key` and `rest`, the view alone, or nobody. */
type Role = 'key' | 'rest' | 'view' | 'unused';

/** One request's inputs. It holds for as long as `known` is the route's. */
export class Plan {
  constructor(
    readonly known: Known,
    /** Whether a view that has never run is taken to read all that it could. */
    readonly trustsView: boolean,
    readonly args: readonly unknown[],
    /** The `@Query` and `@Param` values, and the other parts of the path and the host, in one object. */
    readonly input: Input,
    readonly key: CallKey,
  ) {}
}

/**
 * Sees to it that a handler is given nothing that its entry's key does not cover.
 *
 * A query object may hold anything that a client adds, such as `utm_source`. So its fields outside
 * the key are withheld, until the handler is seen to look for one. From then on they are part of the
 * entry's key, and a request that had some withheld is answered again.
 */
export class RouteInputs {
  known: Known = { readsMore: false, viewReads: undefined };

  constructor(
    private readonly spec: RouteSpec,
    private readonly parameters: Parameters,
    private readonly entries: Entries,
  ) {}

  audienceOf(request: Request): Audience | undefined {
    const { audience, name } = this.spec;
    if (audience === 'everyone') return undefined;
    const named = audience(request);
    if (Array.isArray(named) ? named.length > 0 && named.every(isName) : isName(named))
      return named;
    throw new TypeError(`@Cached ${name}: its audience named nobody for this request.`);
  }

  plan(args: readonly unknown[], request: Request, trustsView: boolean = true): Plan {
    const { sources } = this.parameters;
    const { reader, shares } = this.entries;
    const input = merge(sources, args);
    // Such a part of the address, as a tenant in a prefix, may shape the answer all the same.
    const untaken = untakenFrom(request, sources, args);
    for (const [name, value] of untaken) input[name] = value;
    const key = new CallKey(reader, input, true);
    const plan = new Plan(this.known, trustsView, args, input, key);

    for (const source of sources) {
      const fields = fieldsOf(source, args);
      for (const name in fields) {
        const role = this.roleOf(plan, source, name, fields[name]);
        if (role === 'rest') key.add(`${source.index}.${name}`, fields[name]);
        if (role !== 'key' || shares || !partsOf(fields[name])) continue;
        // What a pipe has made may be opaque, but what it was made from is not.
        key.add(
          name,
          fingerprint(fields[name]) ?? request[source.part][name] ?? request[source.part],
        );
      }
    }
    for (const [name, value] of untaken) {
      if (!key.fieldsRead.includes(name) || input[name] !== value) key.add(name, value);
    }
    if (key.id.includes('%undefined')) this.refuseUnknownNames(plan);
    return plan;
  }

  /**
   * Another plan, if an input that this one withheld has turned out to matter.
   * @param hasFailed so that a view could not run, and show which inputs are its own
   */
  revise(plan: Plan, request: Request, hasFailed: boolean): Plan | undefined {
    const isViewUnknown = this.spec.view && !this.known.viewReads && !this.entries.shares;
    const trustsView = !isViewUnknown || (plan.trustsView && !hasFailed);
    if (plan.known === this.known && plan.trustsView === trustsView) return undefined;
    const revised = this.plan(plan.args, request, trustsView);
    return revised.key.rest === plan.key.rest ? undefined : revised;
  }

  argsForHandler(plan: Plan, signal: AbortSignal): unknown[] {
    const args = [...plan.args];
    for (const index of this.parameters.signals) args[index] = signal;
    for (const source of this.parameters.sources) {
      const value = plan.args[source.index];
      if (isWhole(source, value)) args[source.index] = this.withhold(plan, source, value);
      else if (this.roleOf(plan, source, source.field ?? source.part, value) === 'view') {
        args[source.index] = undefined;
      }
    }
    return args;
  }

  noteReadsMore(): void {
    if (!this.known.readsMore) this.known = { ...this.known, readsMore: true };
  }

  /** The body for this value and input. */
  view(value: unknown, input: Input): unknown {
    if (this.spec.view === undefined) return value;
    const read = new FieldsRead();
    const body = this.spec.view(value, new Proxy<Input>(input, read));
    const before = this.known.viewReads;
    const names = [...new Set([...(before?.names ?? []), ...read.names])];
    const all = read.all || (before?.all ?? false);
    if (names.length !== before?.names.length || all !== before.all) {
      this.known = { ...this.known, viewReads: { names, all } };
    }
    return body;
  }

  /** The same for any two inputs that the view cannot tell apart, if that can be told. */
  viewName(input: Input): string | undefined {
    const { viewReads } = this.known;
    if (viewReads === undefined) return this.spec.view ? undefined : '';
    if (viewReads.all) return fingerprint(input);
    let name = '';
    for (const field of viewReads.names) {
      const text = fingerprint(input[field]);
      if (text === undefined) return undefined;
      name += `;${text}`;
    }
    return name;
  }

  /** No invalidation would find an entry whose key lacks a part that the route calls otherwise. */
  private refuseUnknownNames({ args, input, key }: Plan): void {
    const { sources } = this.parameters;
    if (sources.some((each) => each.part === 'query' && isWhole(each, args[each.index]))) return;
    const isOptional = (name: string): boolean => this.parameters.ownPathNames.has(name);
    const unknown = key.fieldsRead.names.find((name) => !(name in input) && !isOptional(name));
    if (unknown === undefined) return;
    throw new TypeError(
      `@Cached ${this.spec.name}: the key reads "${unknown}", and the route has no such @Query or @Param. Give both one name, or give it a default in the key.`,
    );
  }

  private roleOf(plan: Plan, source: Source, name: string, value: unknown): Role {
    const { known, input, key } = plan;
    if (Object.is(input[name], value)) {
      if (key.fieldsRead.includes(name)) return 'key';
      const mayBeViews = source.part === 'query' || this.parameters.ownPathNames.has(name);
      const reads = known.viewReads;
      const isRead = reads ? reads.all || reads.names.includes(name) : plan.trustsView;
      if (this.spec.view && mayBeViews && isRead) return 'view';
    }
    const isOpenEnded = source.part === 'query' && isWhole(source, plan.args[source.index]);
    return isOpenEnded && !known.readsMore ? 'unused' : 'rest';
  }

  /** A copy of the object with the fields that the handler may have. */
  private withhold(plan: Plan, source: Source, whole: Input): object {
    const copy = Object.create(Object.getPrototypeOf(whole) as object | null) as object;
    for (const [name, value] of Object.entries(whole)) {
      const role = this.roleOf(plan, source, name, value);
      if (role === 'view') Object.defineProperty(copy, name, { get: () => refuse(name) });
      else if (role !== 'unused') Object.defineProperty(copy, name, fieldWith(value));
    }
    if (this.known.readsMore || source.part === 'params') return copy;

    const lookAt = (name: string | symbol): void => {
      // `await` asks any object for `then`.
      const isCovered =
        typeof name === 'symbol' ||
        name === 'then' ||
        (name in copy && (Object.hasOwn(copy, name) || !Object.hasOwn(whole, name))) ||
        (plan.key.fieldsRead.includes(name) && !(name in plan.input));
      if (!isCovered) this.noteReadsMore();
    };
    return new Proxy(copy, {
      get: (_, name, receiver) => (lookAt(name), Reflect.get(copy, name, receiver) as unknown),
      has: (_, name) => (lookAt(name), name in copy),
      getOwnPropertyDescriptor: (_, name) => (
        lookAt(name),
        Reflect.getOwnPropertyDescriptor(copy, name)
      ),
      ownKeys: () => (this.noteReadsMore(), Reflect.ownKeys(copy)),
    });
  }
}

function isName(part: unknown): boolean {
  return part !== undefined && part !== null && part !== '' && typeof part !== 'object';
}

function fieldWith(value: unknown): PropertyDescriptor {
  return { value, enumerable: true, writable: true, configurable: true };
}

function refuse(name: string): never {
  throw new TypeError(
    `The input "${name}" is not in the key, so only the view may read it. Name it in the definition's key, as in ({ ${name} }) => [${name}], or leave it to the view.`,
  );
}

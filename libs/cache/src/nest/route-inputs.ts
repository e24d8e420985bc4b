import { isPlain } from '../core/json.js';
import type { Request } from '../http/transport.js';
import { fingerprint } from '../values/codecs.js';
import { CallKey, FieldsRead } from './call-key.js';
import type { Entries } from './entries.js';
import type { Input, RouteSpec } from './metadata.js';
import type { Parameters, Source } from './parameters.js';

/** What real requests have shown about a route. It is replaced, never changed. */
interface Known {
  /** The handler looks at more of a query object than the key does. */
  readonly readsMore: boolean;
  /** What the view has read so far. Until it has run, it is taken to read all that it could. */
  readonly viewReads: Pick<FieldsRead, 'names' | 'all'> | undefined;
}

/** Who gets an input: the handler for `key` and `rest`, the view alone, or nobody. */
type Role = 'key' | 'rest' | 'view' | 'unused';

/** One request's inputs. It holds for as long as `known` is the route's. */
export interface Plan {
  readonly known: Known;
  readonly args: readonly unknown[];
  /** The `@Query` and `@Param` values in one object. */
  readonly input: Input;
  readonly key: CallKey;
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

  plan(args: readonly unknown[], request: Request): Plan {
    const { sources } = this.parameters;
    const input = merge(sources, args);
    const key = new CallKey(this.entries.reader, input, true);
    const plan = { known: this.known, args, input, key };

    // A path parameter that the handler does not take, such as a tenant, may still shape its answer.
    const untaken = Object.keys(request.params);
    for (const source of sources) {
      const fields = fieldsOf(source, args);
      for (const name in fields) {
        const role = this.roleOf(plan, source, name, fields[name]);
        if (role === 'rest') key.add(`${source.index}.${name}`, fields[name]);
        else if (role === 'key' && !this.entries.shares) key.addParts(name, fields[name]);
        if (source.part === 'params') untaken[untaken.indexOf(name)] = '';
      }
    }
    for (const name of untaken) if (name !== '') key.add(name, request.params[name]);
    for (const name in request.hosts) key.add(`host.${name}`, request.hosts[name]);
    return plan;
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

  private roleOf(plan: Plan, source: Source, name: string, value: unknown): Role {
    const { known, input, key } = plan;
    if (Object.is(input[name], value)) {
      if (key.fieldsRead.includes(name)) return 'key';
      const mayBeViews = source.part === 'query' || this.parameters.ownPathNames.has(name);
      const reads = known.viewReads;
      if (this.spec.view && mayBeViews && (!reads || reads.all || reads.names.includes(name))) {
        return 'view';
      }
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
    if (plan.known.readsMore || source.part === 'params') return copy;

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

/** It keeps the class of a DTO, so that a key may use its getters. */
function merge(sources: readonly Source[], args: readonly unknown[]): Input {
  const input: Record<string, unknown> = {};
  for (const source of sources) {
    const fields = fieldsOf(source, args);
    for (const name in fields) if (name !== '__proto__') input[name] = fields[name];
    const prototype = Object.getPrototypeOf(fields) as object | null;
    if (!isPlain(fields)) Object.setPrototypeOf(input, prototype);
  }
  return input;
}

function fieldsOf(source: Source, args: readonly unknown[]): Input {
  const value = args[source.index];
  return isWhole(source, value) ? value : { [source.field ?? source.part]: value };
}

/** A pipe may also turn a whole query into one value, such as a list. */
function isWhole({ field }: Source, value: unknown): value is Input {
  return field === undefined && Object.prototype.toString.call(value) === '[object Object]';
}

function fieldWith(value: unknown): PropertyDescriptor {
  return { value, enumerable: true, writable: true, configurable: true };
}

function refuse(name: string): never {
  throw new TypeError(
    `The input "${name}" is not in the key, so only the view may read it. Name it in the definition's key, as in ({ ${name} }) => [${name}], or leave it to the view.`,
  );
}

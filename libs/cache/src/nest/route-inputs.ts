import type { Audience } from '../core/key.js';
import type { Request } from '../http/transport.js';
import { fingerprint } from '../values/codecs.js';
import { isObject, isPlain, showsAll } from '../values/parts.js';
import { CallKey, FieldsRead, hasParts } from './call-key.js';
import { chainFrom } from './discovery.js';
import type { Entries } from './entries.js';
import type { Input, RouteSpec } from './metadata.js';
import type { Parameters, Source } from './parameters.js';

/** One request's `@Query` and `@Param` values, as the pipes have left them. */
export class RouteInputs {
  /** All in one object, with the rest of the path and the host. It keeps a DTO's getters. */
  readonly merged: Record<string, unknown> = {};
  /** The parts of the address that no parameter takes. A tenant in a prefix shapes an answer too. */
  private readonly untaken: [name: string, value: unknown][] = [];

  /** @param request missing if the handler has been called directly */
  constructor(
    private readonly spec: RouteSpec,
    private readonly parameters: Parameters,
    private readonly args: readonly unknown[],
    private readonly request: Request | undefined,
  ) {
    const { merged, untaken } = this;
    const { sources } = parameters;
    for (const source of sources) {
      const fields = this.fieldsOf(source);
      for (const name in fields) if (name !== '__proto__') merged[name] = fields[name];
    }
    if (request?.hosts) untaken.push(...Object.entries(request.hosts));
    for (const name in request?.params) {
      const isTaken = sources.some((each) => each.part === 'params' && name in this.fieldsOf(each));
      if (!isTaken) untaken.push([name, request.params[name]]);
    }
    for (const [name, value] of untaken) merged[name] = value;
    for (const source of sources) {
      const value = args[source.index];
      if (isWhole(source, value) && !isPlain(value)) inherit(merged, value);
    }
  }

  /**
   * The definition's key, and every input that it has not read and that is not the view's alone.
   * Throws if that could not tell this request from another, or no invalidation could find it.
   * @param pathNames those that the key may read although this request has none
   */
  key(entries: Entries, audience: Audience | undefined, pathNames: readonly string[]): CallKey {
    const { merged, spec } = this;
    const request = this.request!;
    const read = new FieldsRead();
    const id = spec.definition.key ? entries.reader.idOf(read.watch(merged)) : '';
    if (id.includes('%undefined')) this.refuseUnknown(read.names, pathNames);
    const key = new CallKey(id, merged, audience);

    for (const source of this.parameters.sources) {
      const { part, index } = source;
      const fields = this.fieldsOf(source);
      for (const name in fields) {
        const value = fields[name];
        const isShadowed = part === 'query' && Object.hasOwn(request.params, name);
        if (!read.names.includes(name)) {
          if (!spec.viewInputs?.includes(name)) key.add(`${index}.${name}`, value);
        } else if (isShadowed || !Object.is(merged[name], value)) {
          key.add(`${index}.${name}`, value);
        } else if (hasParts(value) && !entries.shares) {
          // What a pipe has made may be opaque, but what it was made from is not.
          key.add(name, fingerprint(value) ?? request[part][name] ?? request[part]);
        }
      }
    }
    for (const [name, value] of this.untaken) {
      const isCovered = read.names.includes(name) || spec.viewInputs?.includes(name);
      if (!isCovered || merged[name] !== value) key.add(name, value);
    }
    return key;
  }

  /** The same for two requests only if all their inputs are. `undefined` if that cannot be told. */
  fingerprint(): string | undefined {
    let all = '';
    for (const name in this.merged) {
      const text = fingerprint(this.merged[name]);
      if (text === undefined) return undefined;
      all += ` ${name.length}:${name}=${text}`;
    }
    return all;
  }

  /** The handler's arguments, without the view's inputs. */
  forHandler(signal: AbortSignal | undefined): unknown[] {
    const args = [...this.args];
    for (const index of signal ? this.parameters.signals : []) args[index] = signal;
    const hidden = this.hiddenNames();
    for (const source of hidden.length > 0 ? this.parameters.sources : []) {
      const value = args[source.index];
      if (isWhole(source, value)) {
        const shown = Object.entries(value).filter(([name]) => !hidden.includes(name));
        const prototype = Object.getPrototypeOf(value) as object | null;
        args[source.index] = Object.setPrototypeOf(Object.fromEntries(shown), prototype);
      } else if (hidden.includes(source.field ?? source.part)) args[source.index] = undefined;
    }
    return args;
  }

  /** An input that the key reads shapes the value, so the handler has it whatever `viewInputs` says. */
  private hiddenNames(): readonly string[] {
    const { viewInputs = [], definition } = this.spec;
    const read = new FieldsRead();
    try {
      if (viewInputs.length > 0) definition.key?.(read.watch(this.merged) as never);
    } catch {
      // The call runs uncached, and has been reported.
    }
    return viewInputs.filter((name) => !read.names.includes(name));
  }

  private refuseUnknown(names: FieldsRead['names'], pathNames: readonly string[]): void {
    const { sources } = this.parameters;
    if (sources.some((each) => each.part === 'query' && isWhole(each, this.args[each.index])))
      return;
    const unknown = names.find(
      (name) => !(name in this.merged) && !pathNames.includes(String(name)),
    );
    if (unknown === undefined) return;
    throw new TypeError(
      `The key reads "${String(unknown)}", and the route has no such @Query or @Param. Give both one name, or give it a default in the key.`,
    );
  }

  private fieldsOf(source: Source): Input {
    const value = this.args[source.index];
    return isWhole(source, value) ? value : { [source.field ?? source.part]: value };
  }
}

/** The first DTO lends its class. Any other lends the getters and methods whose names are free. */
function inherit(merged: object, dto: object): void {
  const prototype = Object.getPrototypeOf(dto) as object;
  if (isPlain(merged)) return void Object.setPrototypeOf(merged, prototype);
  for (const each of chainFrom(prototype)) {
    for (const [name, member] of Object.entries(Object.getOwnPropertyDescriptors(each))) {
      if (!(name in merged)) Object.defineProperty(merged, name, member);
    }
  }
}

/** A pipe may also turn a whole query into one value, such as a list. */
function isWhole({ field }: Source, value: unknown): value is Input {
  if (field !== undefined || !isObject(value) || Array.isArray(value)) return false;
  return isPlain(value) || showsAll(value);
}

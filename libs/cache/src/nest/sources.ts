import type { Request } from '../http/transport.js';
import { isPlain } from '../values/json.js';
import type { Input } from './metadata.js';

/** A `@Query` or `@Param` parameter. */
export interface Source {
  readonly index: number;
  readonly part: 'query' | 'params';
  /** The one field that it takes, as in `@Param('id')`, if not the whole part. */
  readonly field: string | undefined;
}

/** The sources' values in one object. It keeps the class of a DTO, so that a key may use its getters. */
export function merge(
  sources: readonly Source[],
  args: readonly unknown[],
): Record<string, unknown> {
  const input: Record<string, unknown> = {};
  for (const source of sources) {
    const fields = fieldsOf(source, args);
    for (const name in fields) if (name !== '__proto__') input[name] = fields[name];
    if (!isPlain(fields)) Object.setPrototypeOf(input, Object.getPrototypeOf(fields) as object);
  }
  return input;
}

/** The parameters of the host and the path that no source takes. */
export function untakenFrom(
  { hosts, params }: Request,
  sources: readonly Source[],
  args: readonly unknown[],
): [name: string, value: unknown][] {
  const untaken = hosts ? Object.entries(hosts) : [];
  for (const name in params) {
    const isTaken = sources.some((each) => each.part === 'params' && name in fieldsOf(each, args));
    if (!isTaken) untaken.push([name, params[name]]);
  }
  return untaken;
}

export function fieldsOf(source: Source, args: readonly unknown[]): Input {
  const value = args[source.index];
  return isWhole(source, value) ? value : { [source.field ?? source.part]: value };
}

/** A pipe may also turn a whole query into one value, such as a list. */
export function isWhole({ field }: Source, value: unknown): value is Input {
  return field === undefined && Object.prototype.toString.call(value) === '[object Object]';
}

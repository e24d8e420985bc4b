import type { IncomingHttpHeaders } from 'node:http';
import { BadRequestException } from '@nestjs/common';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { andThen, type Eventual } from '../core/eventual.js';
import type { Input } from './metadata.js';

interface RequestParts {
  readonly query: unknown;
  readonly params: unknown;
}

export interface Request extends RequestParts {
  readonly headers: IncomingHttpHeaders;
}

type Fields = Record<string, unknown>;

export interface Source {
  readonly part: keyof RequestParts;
  /** The one field that the parameter takes, as in `@Param('id')`, if not the whole part. */
  readonly field: string | undefined;
  readonly schema: StandardSchemaV1.Props | undefined;
}

/**
 * A handler's inputs as its pipes will produce them. Interceptors run before pipes, so the route's
 * own schemas are applied here: order, unknown parameters and spelled-out defaults make no new key.
 */
export class RouteInput {
  constructor(private readonly sources: readonly Source[]) {}

  /** `undefined` for a request that a schema refuses. A promise only if a schema is asynchronous. */
  read(request: RequestParts, from: number = 0, input: Fields = {}): Eventual<Input | undefined> {
    const source = this.sources[from];
    if (source === undefined) return input;
    const { part, field, schema } = source;
    const value = field === undefined ? request[part] : (request[part] as Input)[field];
    return andThen(schema ? schema.validate(value) : asText(field, value), (result) => {
      if (result.issues) return undefined;
      if (field !== undefined) add(input, field, result.value);
      else
        for (const name in result.value as Input) add(input, name, (result.value as Input)[name]);
      return this.read(request, from + 1, input);
    });
  }
}

/** Otherwise a query could stand in for a path parameter in the key, but not in the handler. */
function add(input: Fields, name: string, value: unknown): void {
  if (Object.hasOwn(input, name) && input[name] !== value) throw givenTwice(name);
  if (name !== '__proto__') input[name] = value;
}

/** A repeated query parameter arrives as a list, which is not what the handler declared. */
function asText(name: string | undefined, value: unknown): StandardSchemaV1.Result<unknown> {
  if (typeof value === 'object') throw givenTwice(name);
  return { value };
}

function givenTwice(name: string | undefined): BadRequestException {
  return new BadRequestException(`The parameter "${name}" is given more than once.`);
}

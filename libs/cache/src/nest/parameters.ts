import type { Type } from '@nestjs/common';
import { ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes as Kind } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { signalOutsideLoad } from './load-signal.js';
import { RESPONSE_INDEX, type RouteSpec } from './metadata.js';

/** A `@Query` or `@Param` parameter. */
export interface Source {
  readonly index: number;
  readonly part: 'query' | 'params';
  /** The one field that it takes, as in `@Param('id')`, if not the whole part. */
  readonly field: string | undefined;
}

export interface Parameters {
  /** The path's come last, so that a query never stands in for them. */
  readonly sources: Source[];
  /** The indexes of those with `@LoadSignal()`. */
  readonly signals: number[];
  /** Those that take anything else from the request. */
  readonly others: { readonly index: number; readonly kind: Kind }[];
}

interface Declared {
  readonly index: number;
  readonly data?: string;
  /** Of a custom decorator. */
  readonly factory?: unknown;
}

const DECORATORS: Readonly<Record<number, string>> = {
  [Kind.REQUEST]: '@Req()',
  [Kind.RESPONSE]: '@Res()',
  [Kind.NEXT]: '@Next()',
  [Kind.BODY]: '@Body()',
  [Kind.HEADERS]: '@Headers()',
  [Kind.SESSION]: '@Session()',
  [Kind.HOST]: '@HostParam()',
  [Kind.IP]: '@Ip()',
};

export function parametersOf({ name }: RouteSpec, owner: Type): Parameters {
  const all = Reflect.getMetadata(ROUTE_ARGS_METADATA, owner, name) as Record<string, Declared>;
  const { sources, signals, others }: Parameters = { sources: [], signals: [], others: [] };
  for (const [key, { index, data, factory }] of Object.entries(all)) {
    const [kind, field] = [Number(key.split(':')[0]) as Kind, data || undefined];
    if (index === RESPONSE_INDEX) continue;
    if (factory === signalOutsideLoad) signals.push(index);
    else if (kind === Kind.QUERY) sources.unshift({ index, part: 'query', field });
    else if (kind === Kind.PARAM) sources.push({ index, part: 'params', field });
    else others.push({ index, kind });
  }
  return { sources, signals, others };
}

/** Throws if the handler takes anything that neither the key nor the audience can cover. */
export function refuseUncovered({ others }: Parameters, { audience }: RouteSpec): void {
  for (const { index, kind } of others) {
    const parameter = `parameter ${index + 1}, with ${DECORATORS[kind] ?? 'a custom decorator'},`;
    if (kind === Kind.RESPONSE || kind === Kind.NEXT) {
      throw new TypeError(
        `${parameter} is the response, which a hit would not change. Return the value, and use @Header and @HttpCode, or call getOrLoad in the handler.`,
      );
    }
    // An audience covers whatever a handler takes from the request, such as its user.
    if (audience !== 'everyone' || kind === Kind.HOST) continue;
    throw new TypeError(
      `${parameter} is not a @Query or @Param, so the key cannot cover it. Remove it, or make the audience a function that names what it depends on.`,
    );
  }
}

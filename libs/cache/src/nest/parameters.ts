import type { Type } from '@nestjs/common';
import { PATH_METADATA, ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes as Kind } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { signalOutsideLoad } from './load-signal.js';
import { RESPONSE_INDEX, type Method, type RouteSpec } from './metadata.js';
import type { Source } from './sources.js';

export interface Parameters {
  /** The path's come last, so that a query never stands in for them. */
  readonly sources: readonly Source[];
  /** The indexes of those with `@LoadSignal()`. */
  readonly signals: readonly number[];
  /** The names in the handler's own path, without those of a controller or a prefix. */
  readonly ownPathNames: ReadonlySet<string>;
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

/** Throws if the handler takes anything that neither the key nor the audience can cover. */
export function parametersOf(spec: RouteSpec, owner: Type, handler: Method): Parameters {
  const all = Reflect.getMetadata(ROUTE_ARGS_METADATA, owner, spec.name) as Record<
    string,
    Declared
  >;
  const sources: Source[] = [];
  const signals: number[] = [];
  for (const [key, { index, data, factory }] of Object.entries(all)) {
    const kind: Kind = Number(key.split(':')[0]);
    if (index === RESPONSE_INDEX) continue;
    if (factory === signalOutsideLoad) signals.push(index);
    else if (kind === Kind.QUERY)
      sources.unshift({ index, part: 'query', field: data || undefined });
    else if (kind === Kind.PARAM) sources.push({ index, part: 'params', field: data || undefined });
    else refuseIfUncovered(kind, index, spec);
  }
  const paths = String(Reflect.getMetadata(PATH_METADATA, handler));
  return { sources, signals, ownPathNames: new Set(paths.match(/(?<=:)\w+/g)) };
}

function refuseIfUncovered(kind: Kind, index: number, { audience }: RouteSpec): void {
  const parameter = `parameter ${index + 1}, with ${DECORATORS[kind] ?? 'a custom decorator'},`;
  if (kind === Kind.RESPONSE || kind === Kind.NEXT) {
    throw new TypeError(
      `${parameter} is the response, which a hit would not change. Return the value, and use @Header and @HttpCode, or call getOrLoad in the handler.`,
    );
  }
  // An audience covers whatever a handler takes from the request, such as its user.
  if (audience !== 'everyone' || kind === Kind.HOST) return;
  throw new TypeError(
    `${parameter} is not a @Query or @Param, so the key cannot cover it. Remove it, or make the audience a function that names what it depends on.`,
  );
}

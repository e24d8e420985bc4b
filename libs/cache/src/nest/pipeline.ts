import { RequestMethod, VersioningType, type Type, type VersioningOptions } from '@nestjs/common';
import * as keys from '@nestjs/common/constants.js';
import type { ApplicationConfig } from '@nestjs/core';
import { chainFrom } from './discovery.js';
import { CACHED_ROUTE, type Method, type RouteSpec } from './metadata.js';
import { parametersOf, refuseUncovered, type Parameters } from './parameters.js';

/** With these, what the handler returns is not the body. */
const OTHER_ANSWERS = {
  Redirect: keys.REDIRECT_METADATA,
  Render: keys.RENDER_METADATA,
  Sse: keys.SSE_METADATA,
};

/** What Nest runs around a cached handler. The constructor throws if that cannot be cached. */
export class Pipeline {
  readonly parameters: Parameters;
  /** Its paths, hosts and versions, which tell it from a handler of the same name. */
  readonly address: unknown;
  /** The names in the controller's and the handler's paths, some of which may be optional. */
  readonly pathNames: readonly string[];
  /** Classes and instances, ours among them. */
  readonly interceptors: readonly object[];
  /** Whether the adapter hands a body to the framework as Nest's own do. */
  readonly hasStockAdapter: boolean;
  /** Whether a CDN may keep the answer, and which request header it must then compare. */
  readonly isPublic: boolean;
  readonly versionHeader: string | undefined;

  constructor(
    spec: RouteSpec,
    owner: Type,
    config: ApplicationConfig,
    adapter: object | undefined,
  ) {
    const handler = Reflect.get(owner.prototype as object, spec.name) as Method;
    const declared = (key: string): unknown[] =>
      [owner, handler].flatMap((target) => (Reflect.getMetadata(key, target) as unknown) ?? []);
    refuseMistakes(spec, handler);
    this.parameters = parametersOf(spec, owner);
    refuseUncovered(this.parameters, spec);
    this.pathNames =
      declared(keys.PATH_METADATA)
        .join()
        .match(/(?<=[:*])\w+/g) ?? [];
    this.address = [keys.PATH_METADATA, keys.HOST_METADATA, keys.VERSION_METADATA].map(declared);

    this.interceptors = [
      ...config.getGlobalInterceptors(),
      ...config.getGlobalRequestInterceptors(),
      ...(declared(keys.INTERCEPTORS_METADATA) as object[]),
    ];
    this.hasStockAdapter = isStock(adapter);

    const guards = [
      ...config.getGlobalGuards(),
      ...config.getGlobalRequestGuards(),
      ...declared(keys.GUARDS_METADATA),
    ];
    const versioning = config.getVersioning();
    this.isPublic =
      spec.public === true && guards.length === 0 && versioning?.type !== VersioningType.CUSTOM;
    this.versionHeader = versionHeaderOf(versioning);
  }
}

function refuseMistakes(spec: RouteSpec, handler: Method): void {
  if (Reflect.getMetadata(keys.METHOD_METADATA, handler) !== RequestMethod.GET) {
    throw new TypeError('only a @Get route can be cached. Remove @Cached.');
  }
  if (Reflect.getMetadata(CACHED_ROUTE, handler) !== spec) {
    throw new TypeError(
      'another decorator has wrapped it and hides it from Nest. Put @Cached above that.',
    );
  }
  if (spec.viewInputs && !spec.view) throw new TypeError('viewInputs are for a view. Add one.');
  for (const [name, key] of Object.entries(OTHER_ANSWERS)) {
    if (!Reflect.hasMetadata(key, handler)) continue;
    throw new TypeError(`a @${name} route cannot be cached. Call getOrLoad in its handler.`);
  }
  if (spec.audience === 'everyone') return;
  if (typeof spec.audience !== 'function') {
    throw new TypeError(
      "say who may share an answer: audience: 'everyone', or a function that names the user.",
    );
  }
  if (spec.public) throw new TypeError('an answer for one audience cannot be public. Remove that.');
}

function versionHeaderOf(versioning: VersioningOptions | undefined): string | undefined {
  if (versioning?.type === VersioningType.HEADER) return versioning.header;
  return versioning?.type === VersioningType.MEDIA_TYPE ? 'Accept' : undefined;
}

function isStock(adapter: object | undefined): boolean {
  const replier = chainFrom(adapter ?? null).find((each) => Object.hasOwn(each, 'reply'));
  return replier !== adapter && /^(Express|Fastify)Adapter$/.test(replier?.constructor.name ?? '');
}

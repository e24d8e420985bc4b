import { isDeepStrictEqual } from 'node:util';
import { Injectable, RequestMethod, Scope, type OnModuleInit } from '@nestjs/common';
import {
  METHOD_METADATA,
  REDIRECT_METADATA,
  RENDER_METADATA,
  SSE_METADATA,
} from '@nestjs/common/internal';
import { CLASS_SERIALIZER_OPTIONS } from '@nestjs/common/serializer/class-serializer.constants.js';
import { ApplicationConfig, DiscoveryService, HttpAdapterHost, Reflector } from '@nestjs/core';
import { StampedeCache } from '../stampede-cache.js';
import { NotFound } from '../core/entry.js';
import type { Reader } from '../core/reader.js';
import { CachedRoute } from './cached-route.js';
import { methodsWith, type DecoratedMethod, type Wrapper } from './discovery.js';
import { CACHED_ROUTE, type RouteSpec } from './metadata.js';
import { HandlerParameters } from './handler-parameters.js';
import { RouteInput } from './route-input.js';
import { moveInnermost, RoutePipeline } from './route-pipeline.js';

type Declared = DecoratedMethod<RouteSpec>;

/** With these, what the handler returns is not the body. */
const OTHER_ANSWERS = { Redirect: REDIRECT_METADATA, Render: RENDER_METADATA, Sse: SSE_METADATA };

/** Finds the app's `@Cached` routes at boot, and stops the boot if one could give a wrong answer. */
@Injectable()
export class CachedRoutes implements OnModuleInit {
  readonly declared: readonly Declared[];
  private readonly parameters: HandlerParameters[];
  private readonly serialization: Map<Reader, unknown> = new Map();
  private byHandler: Map<unknown, CachedRoute> | undefined;

  constructor(
    private readonly cache: StampedeCache,
    private readonly config: ApplicationConfig,
    private readonly reflector: Reflector,
    private readonly host: HttpAdapterHost,
    discovery: DiscoveryService,
  ) {
    this.declared = methodsWith(CACHED_ROUTE, discovery.getControllers());
    this.parameters = this.declared.map((declared) => new HandlerParameters(declared));
    for (const { method, value } of this.declared) {
      moveInnermost(method, (interceptor) => interceptor === value.interceptor);
    }
  }

  onModuleInit(): void {
    this.built();
  }

  of(handler: { readonly name: string }): CachedRoute {
    const route = this.built().get(handler);
    if (route === undefined) throw new TypeError(`${handler.name} is no @Cached route.`);
    return route;
  }

  /** The route that this `@Cached` decorates, if its hits may go round Nest. */
  skippingNest(spec: unknown): CachedRoute | undefined {
    const route = this.built().get(this.declared.find(({ value }) => value === spec)?.method);
    return route?.traits.canSkipNest ? route : undefined;
  }

  /** Not in the constructor: global guards and interceptors are added after it. */
  private built(): Map<unknown, CachedRoute> {
    this.byHandler ??= new Map(
      this.declared.map((declared, index) => {
        try {
          return [declared.method, this.build(declared, index)];
        } catch (cause) {
          const where = `@Cached ${declared.owner.name}.${declared.name}`;
          throw new TypeError(`${where}: ${(cause as Error).message}`, { cause });
        }
      }),
    );
    return this.byHandler;
  }

  private build(declared: Declared, index: number): CachedRoute {
    const { wrapper, method, value: spec } = declared;
    if (Reflect.getMetadata(METHOD_METADATA, method) !== RequestMethod.GET) {
      throw new TypeError('only a @Get route can be cached. Remove @Cached.');
    }
    for (const [name, key] of Object.entries(OTHER_ANSWERS)) {
      if (!Reflect.hasMetadata(key, method)) continue;
      throw new TypeError(`a @${name} route cannot be cached. Call getOrLoad in its handler.`);
    }
    const personal = typeof spec.audience === 'function';
    if (!personal && spec.audience !== 'everyone') {
      throw new TypeError(
        "say who may share an answer: audience: 'everyone', or a function that names the user.",
      );
    }
    if (!personal && dependsOnRequest(wrapper)) {
      throw new TypeError(
        'its controller is request-scoped, so the key cannot cover what it depends on. Make the audience a function that names that.',
      );
    }
    this.refuseAmbiguousSharing(declared);
    const reader = this.cache.reader(spec.definition);
    const pipeline = new RoutePipeline(declared, this.config);
    this.bindSerializers(reader, declared, pipeline);
    const isExpress = this.host.httpAdapter?.getType() === 'express';
    const sources = this.parameters[index]!.sources({ pipes: pipeline.pipes, isExpress });
    return new CachedRoute(String(index), spec, reader, new RouteInput(sources), pipeline);
  }

  /** Routes that share a definition share its entries, so they must mean the same by a key. */
  private refuseAmbiguousSharing(route: Declared): void {
    const { definition, audience } = route.value;
    for (const other of this.declared) {
      if (other === route || other.value.definition !== definition) continue;
      if (other.method === route.method) {
        throw new TypeError(
          `${other.owner.name} has the same handler, and would share its entries. Override it there, with a definition of its own.`,
        );
      }
      const audiences = new Set([audience, other.value.audience]);
      if (audiences.size > 1 && !audiences.has('everyone')) {
        throw new TypeError(
          `${other.owner.name}.${other.name} names the audiences of "${definition.name}" differently. Give both one function, or each a definition of its own.`,
        );
      }
    }
  }

  /** Whoever loads the definition, the warmer or a service too, stores what the route would send. */
  private bindSerializers(reader: Reader, declared: Declared, pipeline: RoutePipeline): void {
    const { classSerializers } = pipeline;
    const targets = [declared.method, declared.owner];
    const options: unknown = this.reflector.getAllAndOverride(CLASS_SERIALIZER_OPTIONS, targets);
    const serialization = classSerializers.length > 0 && [classSerializers, options];
    if (!isDeepStrictEqual(this.serialization.get(reader) ?? serialization, serialization)) {
      throw new TypeError(
        `another route serializes "${reader.name}" differently. Give each a definition of its own.`,
      );
    }
    this.serialization.set(reader, serialization);
    if (!serialization) return;
    reader.beforeStore = async (loaded) =>
      loaded instanceof NotFound ? loaded : pipeline.serialize(loaded);
  }
}

/** Through what it is given, that is: a request-scoped guard or pipe does not count. */
function dependsOnRequest(controller: Wrapper): boolean {
  const properties = controller.getPropertiesMetadata()?.map(({ wrapper }) => wrapper);
  const injected = [...(controller.getCtorMetadata() ?? []), ...(properties ?? [])];
  return (
    controller.scope === Scope.REQUEST ||
    injected.some((each) => each?.isDependencyTreeStatic() === false)
  );
}

import { Injectable, type Type } from '@nestjs/common';
import { ApplicationConfig, DiscoveryService, HttpAdapterHost } from '@nestjs/core';
import type { AnyDefinition } from '../core/definition.js';
import { ExpressTransport } from '../http/express.js';
import { FastifyTransport } from '../http/fastify.js';
import type { Transport } from '../http/transport.js';
import type { StampedeCache } from '../stampede-cache.js';
import { CachedMethod } from './cached-method.js';
import { CachedRoute } from './cached-route.js';
import { methodsWith } from './discovery.js';
import { Entries, entryNameOf } from './entries.js';
import { CACHED_ROUTE, LOADS, type MethodSpec, type RouteSpec, type Spec } from './metadata.js';
import { Pipeline } from './pipeline.js';

/** The property under which a class with cached methods is given its app's `Bindings`. */
export const BINDINGS = Symbol('cache bindings');

/** Ties each decorated method to one app's cache, once for each class that has or inherits it. */
@Injectable()
export class Bindings {
  /** Set once it is made, which may take providers that have cached methods themselves. */
  cache: StampedeCache | undefined;
  /** The instances that are each their class's only one in the app. */
  readonly singletons: WeakSet<object> = new WeakSet();
  private transport: Transport = new ExpressTransport();
  private readonly bound: Map<Spec, Map<object, unknown>> = new Map();
  private readonly entryNames: Set<string> = new Set();

  constructor(
    private readonly config: ApplicationConfig,
    private readonly discovery: DiscoveryService,
    private readonly host: HttpAdapterHost,
  ) {}

  /** Must run before Nest registers the routes. */
  attachToServer(): void {
    const { httpAdapter } = this.host;
    if (httpAdapter.getType() !== 'fastify') return;
    const handlers = methodsWith(CACHED_ROUTE, this.discovery.getControllers());
    this.transport = new FastifyTransport(
      httpAdapter.getInstance(),
      handlers.map(({ method }) => method),
    );
  }

  route(spec: RouteSpec, controller: object): CachedRoute {
    return this.bind('@Cached', spec, controller, this.makeRoute);
  }

  method(spec: MethodSpec, instance: object): CachedMethod {
    return this.bind('@Cacheable', spec, instance, this.makeMethod);
  }

  private bind<Given extends Spec, Bound>(
    decorator: string,
    spec: Given,
    instance: object,
    make: (spec: Given, owner: Type) => Bound,
  ): Bound {
    const prototype = Object.getPrototypeOf(instance) as { constructor: Type };
    const known = this.bound.get(spec)?.get(prototype) as Bound | undefined;
    if (known) return known;
    const owner = prototype.constructor;
    try {
      const made = make(spec, owner);
      this.bound.set(spec, new Map(this.bound.get(spec)).set(prototype, made));
      return made;
    } catch (cause) {
      const where = `${decorator} ${owner.name}.${spec.name}`;
      throw new TypeError(`${where}: ${(cause as Error).message}`, { cause });
    }
  }

  private readonly makeRoute = (spec: RouteSpec, owner: Type): CachedRoute => {
    const pipeline = new Pipeline(spec, owner, this.config);
    const isOf = (definition: AnyDefinition): boolean => definition === spec.definition;
    const loaders = methodsWith<AnyDefinition>(LOADS, this.discovery.getProviders());
    const routes = methodsWith<RouteSpec>(CACHED_ROUTE, this.discovery.getControllers());
    // Several routes differ in something. If not in their views, it must be in their handlers.
    const isOnlyRoute = routes.filter(({ value }) => isOf(value.definition)).length <= 1;
    const shares = loaders.some(({ value }) => isOf(value)) && (isOnlyRoute || !!spec.view);
    const entries = this.entriesOf(spec, owner, pipeline.address, shares);
    return new CachedRoute(spec, entries, pipeline, this.transport);
  };

  private readonly makeMethod = (spec: MethodSpec, owner: Type): CachedMethod => {
    const method = Reflect.get(owner.prototype as object, spec.name) as object;
    const shares = Reflect.getMetadata(LOADS, method) === spec.definition;
    return new CachedMethod(spec, owner, this.entriesOf(spec, owner, [], shares));
  };

  private entriesOf(spec: Spec, owner: Type, address: unknown, shares: boolean): Entries {
    const reader = this.cache!.reader(spec.definition);
    const name = entryNameOf(spec, owner, address);
    if (this.entryNames.has(`${reader.name} ${name}`)) {
      throw new TypeError(
        'another class of that name has the same method, and would share its entries. Rename one of them.',
      );
    }
    this.entryNames.add(`${reader.name} ${name}`);
    return new Entries(reader, name, shares);
  }
}

import { isProxy } from 'node:util/types';
import type { Type } from '@nestjs/common';
import type { ApplicationConfig, DiscoveryService, HttpAdapterHost } from '@nestjs/core';
import { ExpressTransport } from '../http/express.js';
import { FastifyTransport } from '../http/fastify.js';
import type { Transport } from '../http/transport.js';
import type { StampedeCache } from '../stampede-cache.js';
import { bindEach, checkController, checkProvider, hasTwin } from './boot-check.js';
import { CachedMethod } from './cached-method.js';
import { isCallable, isSingleton, methodsWith, type Wrapper } from './discovery.js';
import { Entries, entryNameOf } from './entries.js';
import { CACHEABLE, CACHED_ROUTE, INVALIDATES, LOADS } from './metadata.js';
import type { MethodSpec, RouteSpec, Spec } from './metadata.js';
import { Pipeline } from './pipeline.js';
import { Route } from './route.js';
import { declaredOn } from './wrap-method.js';

type Methods = Map<MethodSpec, CachedMethod>;
type Loads = Pick<Spec, 'definition'>;

const OPEN_APPS = Symbol.for('nestjs-stampede-cache apps');

/**
 * The apps that run in this process, which is usually one. A method's decorator has no other way to
 * its cache, since Nest injects nothing into what a factory or `new` has made.
 */
export const openApps: Set<Bindings> = ((globalThis as Record<symbol, Set<Bindings>>)[OPEN_APPS] ??=
  new Set());

/** Ties the decorated routes and methods of one app to its cache. It is all done at boot. */
export class Bindings {
  isBound: boolean = false;
  private transport: Transport = new ExpressTransport();
  private readonly routes: Map<RouteSpec, Map<Type, Route>> = new Map();
  private readonly singletons: WeakMap<object, Methods> = new WeakMap();
  /** An instrumented instance is a proxy, whose methods run on its target. This mark gets there. */
  private readonly mark: symbol = Symbol('cached methods');
  private readonly entryNames: Set<string> = new Set();

  constructor(
    readonly cache: StampedeCache,
    private readonly options: { readonly release?: string },
    private readonly config: ApplicationConfig,
    private readonly discovery: DiscoveryService,
    private readonly host: HttpAdapterHost,
  ) {}

  routeOf(spec: RouteSpec, controller: Type): Route | undefined {
    return this.routes.get(spec)?.get(controller);
  }

  /** `undefined` for anything but a singleton of this app. Its copies, heirs and proxies are not. */
  methodsOf(instance: object | undefined): Methods | undefined {
    const known = instance && this.singletons.get(instance);
    if (known || !instance || isProxy(instance)) return known;
    return Object.getOwnPropertyDescriptor(instance, this.mark)?.value as Methods | undefined;
  }

  /** Must run before Nest registers the routes. */
  attachToServer(): void {
    const { httpAdapter } = this.host;
    if (httpAdapter.getType() !== 'fastify') return;
    const routes = methodsWith(CACHED_ROUTE, this.discovery.getControllers()).filter(isCallable);
    this.transport = new FastifyTransport(
      httpAdapter.getInstance(),
      routes.map(({ owner, name }) => Reflect.get(owner.prototype as object, name) as object),
    );
  }

  /** Throws if a route or a method could give a wrong answer. */
  bindAll(): void {
    const [controllers, providers] = [
      this.discovery.getControllers(),
      this.discovery.getProviders(),
    ];
    bindEach('@Cached', methodsWith(CACHED_ROUTE, providers).filter(isCallable), ({ owner }) => {
      if (controllers.some(({ metatype }) => metatype === owner)) return;
      throw new TypeError('it is not in a controller. Use @Cacheable.');
    });
    this.bindRoutes(controllers, providers);
    this.bindMethods([...controllers, ...providers]);
    this.isBound = true;
  }

  private bindRoutes(controllers: Wrapper[], providers: Wrapper[]): void {
    const routes = methodsWith<RouteSpec>(CACHED_ROUTE, controllers).filter(isCallable);
    const loaders = methodsWith<Loads>(LOADS, providers).filter(isCallable);
    bindEach('@Cached', routes, (route) => {
      const { spec, owner } = route;
      checkController(route, routes);
      const isAkin = (other: { spec: Loads }): boolean => other.spec.definition === spec.definition;
      // Several routes differ in something. If not in their views, it must be in their handlers.
      const shares = loaders.some(isAkin) && (routes.filter(isAkin).length === 1 || !!spec.view);
      const pipeline = new Pipeline(spec, owner, this.config, this.host.httpAdapter);
      const entries = this.entriesOf(spec, owner, pipeline.address, shares);
      const byOwner = this.routes.get(spec) ?? new Map<Type, Route>();
      this.routes.set(spec, byOwner.set(owner, new Route(spec, entries, pipeline, this.transport)));
    });
  }

  private bindMethods(wrappers: Wrapper[]): void {
    for (const { wrapper } of methodsWith(INVALIDATES, wrappers)) {
      if (isSingleton(wrapper)) this.adopt(wrapper);
    }
    const methods = methodsWith<MethodSpec>(CACHEABLE, wrappers);
    bindEach('@Cacheable', methods, (method) => {
      const { spec, owner, wrapper } = method;
      checkProvider(method, methods);
      if (!isSingleton(wrapper) || hasTwin(method, methods) || this.adopt(wrapper).has(spec))
        return;
      const loads = declaredOn<Loads>(LOADS, spec.prototype, spec.name);
      const shares =
        isCallable(method) && loads.some((each) => each.definition === spec.definition);
      this.adopt(wrapper).set(
        spec,
        new CachedMethod(spec, this.entriesOf(spec, owner, [], shares)),
      );
    });
  }

  private adopt(wrapper: Wrapper): Methods {
    const instance = wrapper.instance as object;
    const methods: Methods = this.singletons.get(instance) ?? new Map();
    this.singletons.set(instance, methods);
    if (isProxy(instance)) Reflect.defineProperty(instance, this.mark, { value: methods });
    return methods;
  }

  private entriesOf(spec: Spec, owner: Type, address: unknown, shares: boolean): Entries {
    const reader = this.cache.reader(spec.definition);
    const name = entryNameOf(spec, owner, address, this.options.release);
    if (this.entryNames.has(`${reader.name} ${name}`)) {
      throw new TypeError(
        'another class of that name has the same method, and would share its entries. Rename one of them.',
      );
    }
    this.entryNames.add(`${reader.name} ${name}`);
    return new Entries(reader, name, `${owner.name}.${spec.name}`, shares);
  }
}

import type { DiscoveryService } from '@nestjs/core';
import { BINDINGS, type Bindings } from './bindings.js';
import { dependsOnRequest, methodsWith, type DecoratedMethod } from './discovery.js';
import { CACHEABLE, CACHED_ROUTE, INVALIDATES } from './metadata.js';
import type { MethodSpec, RouteSpec, Spec } from './metadata.js';

/** Binds the app's decorated methods now, and stops the boot if one could give a wrong answer. */
export function bindAll(bindings: Bindings, discovery: DiscoveryService): void {
  const [controllers, providers] = [discovery.getControllers(), discovery.getProviders()];
  const both = [...controllers, ...providers];
  const cacheable = methodsWith<MethodSpec>(CACHEABLE, both);

  for (const misplaced of methodsWith<Spec>(CACHED_ROUTE, providers)) {
    if (controllers.some(({ metatype }) => metatype === misplaced.owner)) continue;
    throw refusal('@Cached', misplaced, 'it is not in a controller. Use @Cacheable.');
  }
  const routes = methodsWith<RouteSpec>(CACHED_ROUTE, controllers);
  for (const route of routes) {
    if (routes.some((other) => other.owner === route.owner && other.wrapper !== route.wrapper)) {
      const problem =
        'its controller is in two modules, which would share their answers. Give each module a subclass of its own.';
      throw refusal('@Cached', route, problem);
    }
    if (route.value.audience === 'everyone' && dependsOnRequest(route.wrapper)) {
      const problem =
        'its controller is request-scoped, so the key cannot cover what it depends on. Make the audience a function that names that.';
      throw refusal('@Cached', route, problem);
    }
    bindings.route(route.value, instanceOf(route));
  }
  for (const method of cacheable) {
    const problem = problemOf(method, cacheable);
    if (problem) throw refusal('@Cacheable', method, problem);
    bindings.method(method.value, instanceOf(method));
    if (!method.wrapper.isTransient) bindings.singletons.add(method.wrapper.instance as object);
  }
  // Nest injects no properties into a value, or into what a factory returns.
  for (const { wrapper } of [...cacheable, ...methodsWith(INVALIDATES, both)]) {
    if (wrapper.instance) Reflect.set(wrapper.instance as object, BINDINGS, bindings);
  }
}

function problemOf(
  { wrapper, owner }: DecoratedMethod<Spec>,
  all: DecoratedMethod<Spec>[],
): string | undefined {
  if (dependsOnRequest(wrapper)) {
    return 'its class is request-scoped, so the key cannot cover what it depends on. Call getOrLoad, with that among the arguments.';
  }
  if (all.some((other) => other.owner === owner && other.wrapper.instance !== wrapper.instance)) {
    return 'its class is provided more than once, and the instances would share their answers. Provide it in one module and export it, or call getOrLoad.';
  }
}

/** A request-scoped class has no instance yet, and only its prototype matters. */
function instanceOf({ owner }: DecoratedMethod<Spec>): object {
  return Object.create(owner.prototype as object) as object;
}

function refusal(decorator: string, { owner, name }: DecoratedMethod<Spec>, why: string): Error {
  return new TypeError(`${decorator} ${owner.name}.${name}: ${why}`);
}

import { openApps } from './bindings.js';
import type { MethodSpec } from './metadata.js';

const NOT_THE_SINGLETON =
  "It was called on an instance that is not the app's one singleton of its class, which may have other data. Make it a singleton, or call getOrLoad with what sets it apart among the arguments.";

/** Runs in the place of a `@Cacheable` method. Only a singleton's answers are the same for everyone. */
export function aroundMethod(spec: MethodSpec, instance: object, params: unknown[]): unknown {
  for (const app of openApps) {
    const method = app.methodsOf(instance)?.get(spec);
    if (method) return method.call(instance, params);
  }
  for (const { cache, isBound } of openApps) {
    const [call, reason] = [`${spec.prototype.constructor.name}.${spec.name}`, NOT_THE_SINGLETON];
    if (isBound) cache.emit({ type: 'uncached', cache: spec.definition.name, call, reason });
  }
  return spec.original.apply(instance, params);
}

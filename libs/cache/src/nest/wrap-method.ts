import { Inject, Optional } from '@nestjs/common';
import type { AnyDefinition } from '../core/definition.js';
import { BINDINGS, Bindings } from './bindings.js';
import type { Method, Spec } from './metadata.js';

/** Runs in the place of a method. `bindings` is missing where no module has made the instance. */
type Around<Given> = (
  spec: Given & Spec,
  instance: object,
  args: unknown[],
  bindings: Bindings | undefined,
) => unknown;

const injected = new WeakSet<object>();

/**
 * A decorator that replaces a method, keeping its name and metadata. Nest then runs its guards,
 * interceptors and pipes as it would anyway, and the cache sees what the method would receive.
 */
export function wrapMethod<Given extends { definition: AnyDefinition }>(
  key: symbol,
  given: Given,
  around: Around<Given>,
): (prototype: object, name: string | symbol, descriptor: PropertyDescriptor) => void {
  return (prototype, name, descriptor) => {
    if (typeof prototype === 'function') {
      throw new TypeError(`${prototype.name}.${String(name)} is static, so Nest cannot cache it.`);
    }
    const original = descriptor.value as Method;
    function wrapper(this: { [BINDINGS]?: unknown }, ...args: unknown[]): unknown {
      // A unit test has none, or a mock.
      const bindings = this?.[BINDINGS];
      return around(spec, this, args, bindings instanceof Bindings ? bindings : undefined);
    }
    const spec = { ...given, name: String(name), original, wrapper };

    Object.defineProperties(wrapper, {
      name: { value: original.name },
      length: { value: original.length },
    });
    for (const each of Reflect.getOwnMetadataKeys(original)) {
      Reflect.defineMetadata(each, Reflect.getOwnMetadata(each, original), wrapper);
    }
    Reflect.defineMetadata(key, spec, wrapper);
    descriptor.value = wrapper;

    if (injected.has(prototype)) return;
    injected.add(prototype);
    Inject(Bindings)(prototype, BINDINGS);
    Optional()(prototype, BINDINGS);
  };
}

import { Scope, type Type } from '@nestjs/common';
import type { DiscoveryService } from '@nestjs/core';
import { declaredOn } from './wrap-method.js';

export type Wrapper = ReturnType<DiscoveryService['getProviders']>[number];

export interface DecoratedMethod<Spec> {
  readonly wrapper: Wrapper;
  readonly owner: Type;
  readonly name: string;
  readonly spec: Spec;
  /** A subclass has replaced it, and reaches it only through `super`. */
  readonly isOverridden: boolean;
}

/** Every method with this decorator that these controllers or providers have or inherit. */
export function methodsWith<Spec>(key: symbol, wrappers: Wrapper[]): DecoratedMethod<Spec>[] {
  return wrappers.flatMap((wrapper) => {
    const chain = wrapper.isAlias ? [] : chainFrom(prototypeOf(wrapper));
    const owner = chain[0]?.constructor as Type;
    return chain.flatMap((prototype, depth) =>
      Object.getOwnPropertyNames(prototype).flatMap((name) => {
        const isOverridden = chain.slice(0, depth).some((heir) => Object.hasOwn(heir, name));
        const specs = declaredOn<Spec>(key, prototype, name);
        return specs.map((spec) => ({ wrapper, owner, name, spec, isOverridden }));
      }),
    );
  });
}

export function isCallable({ isOverridden }: DecoratedMethod<unknown>): boolean {
  return !isOverridden;
}

/** Whether Nest makes one instance of it, at boot. */
export function isSingleton(wrapper: Wrapper): boolean {
  return wrapper.isDependencyTreeStatic() && !wrapper.isTransient;
}

/** Through what it is given, that is: a request-scoped guard or pipe does not count. */
export function dependsOnRequest(wrapper: Wrapper): boolean {
  const properties = wrapper.getPropertiesMetadata()?.map((property) => property.wrapper);
  const injected = [...(wrapper.getCtorMetadata() ?? []), ...(properties ?? [])];
  return (
    wrapper.scope === Scope.REQUEST ||
    injected.some((each) => each?.isDependencyTreeStatic() === false)
  );
}

/** A prototype and those that it inherits from, short of `Object`'s. */
export function chainFrom(prototype: object | null): object[] {
  const parent = prototype && (Object.getPrototypeOf(prototype) as object | null);
  return parent ? [prototype, ...chainFrom(parent)] : [];
}

function prototypeOf({ metatype, inject, instance }: Wrapper): object | null {
  if (metatype && !inject) return metatype.prototype as object;
  try {
    return Object.getPrototypeOf(instance ?? {}) as object | null;
  } catch {
    return null; // A factory's proxy that works only inside a request.
  }
}

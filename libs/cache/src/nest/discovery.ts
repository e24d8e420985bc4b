import { Scope, type Type } from '@nestjs/common';
import { MetadataScanner, type DiscoveryService } from '@nestjs/core';
import type { Method } from './metadata.js';

export type Wrapper = ReturnType<DiscoveryService['getProviders']>[number];

export interface DecoratedMethod<Value> {
  readonly wrapper: Wrapper;
  readonly owner: Type;
  readonly name: string;
  readonly method: Method;
  readonly value: Value;
}

/** Every method of these controllers or providers that carries the metadata. */
export function methodsWith<Value>(key: symbol, wrappers: Wrapper[]): DecoratedMethod<Value>[] {
  const scanner = new MetadataScanner();
  return wrappers.flatMap((wrapper) => {
    const prototype = wrapper.isAlias ? null : prototypeOf(wrapper);
    if (!prototype) return [];
    const owner = prototype.constructor as Type;
    return scanner.getAllMethodNames(prototype).flatMap((name) => {
      const method = Reflect.get(prototype, name) as Method;
      const value = Reflect.getMetadata(key, method) as Value | undefined;
      return value ? [{ wrapper, owner, name, method, value }] : [];
    });
  });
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

function prototypeOf({ metatype, inject, instance }: Wrapper): object | null {
  if (metatype && !inject) return metatype.prototype as object;
  try {
    return Object.getPrototypeOf(instance ?? {}) as object | null;
  } catch {
    return null; // A factory's proxy that works only inside a request.
  }
}

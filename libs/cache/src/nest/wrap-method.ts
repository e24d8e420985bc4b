import type { Method, Spec } from './metadata.js';

export type Decorator = (
  prototype: object,
  name: string | symbol,
  descriptor: PropertyDescriptor,
) => void;

type Wrapped = Omit<Spec, 'definition'>;
/** The part of a spec that its decorator is given. */
export type Given<Whole> = Omit<Whole, keyof Wrapped>;

/** A decorator that runs `around` in the place of a method, keeping its name and metadata. */
export function wrapMethod<Whole extends Wrapped>(
  key: symbol,
  given: NoInfer<Given<Whole>>,
  around: (spec: Whole, instance: object, args: unknown[]) => unknown,
): Decorator {
  return (prototype, name, descriptor) => {
    if (typeof prototype === 'function') {
      throw new TypeError(`${prototype.name}.${String(name)} is static, so Nest cannot cache it.`);
    }
    const original = descriptor.value as Method;
    function wrapper(this: object, ...args: unknown[]): unknown {
      return around(spec, this, args);
    }
    const spec = { ...given, prototype, name: String(name), original, wrapper } as unknown as Whole;

    Object.defineProperties(wrapper, {
      name: { value: original.name },
      length: { value: original.length },
    });
    for (const each of Reflect.getOwnMetadataKeys(original)) {
      Reflect.defineMetadata(each, Reflect.getOwnMetadata(each, original), wrapper);
    }
    descriptor.value = wrapper;
    declare(key, spec)(prototype, name, descriptor);
  };
}

/** Notes a spec on the method, as Nest does, and on its class, where no other decorator can drop it. */
export function declare(key: symbol, spec: object): Decorator {
  return (prototype, name, descriptor) => {
    const all = [...declaredOn(key, prototype, String(name)), spec];
    Reflect.defineMetadata(key, all, prototype, String(name));
    Reflect.defineMetadata(key, spec, descriptor.value as Method);
  };
}

/** From the innermost decorator to the outermost. */
export function declaredOn<Value>(key: symbol, prototype: object, name: string): Value[] {
  return (Reflect.getOwnMetadata(key, prototype, name) as Value[] | undefined) ?? [];
}

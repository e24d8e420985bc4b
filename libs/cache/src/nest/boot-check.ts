import { dependsOnRequest, isCallable, type DecoratedMethod } from './discovery.js';
import type { RouteSpec, Spec } from './metadata.js';

/** Runs `bind` for each method. A mistake that it throws stops the boot, with the method's name. */
export function bindEach<Given>(
  decorator: string,
  methods: DecoratedMethod<Given>[],
  bind: (method: DecoratedMethod<Given>) => void,
): void {
  for (const method of methods) {
    try {
      bind(method);
    } catch (cause) {
      const where = `${decorator} ${method.owner.name}.${method.name}`;
      throw new TypeError(`${where}: ${(cause as Error).message}`, { cause });
    }
  }
}

/** Throws if the controller's instances could give different answers for one key. */
export function checkController(
  { owner, wrapper, spec }: DecoratedMethod<RouteSpec>,
  all: DecoratedMethod<RouteSpec>[],
): void {
  if (all.some((other) => other.owner === owner && other.wrapper !== wrapper)) {
    throw new TypeError(
      'its controller is in two modules, which would share their answers. Give each module a subclass of its own.',
    );
  }
  if (spec.audience === 'everyone' && dependsOnRequest(wrapper)) {
    throw new TypeError(
      'its controller is request-scoped, so the key cannot cover what it depends on. Make the audience a function that names that.',
    );
  }
}

/** Throws if the method could never be cached, because its class has several instances. */
export function checkProvider(method: DecoratedMethod<Spec>, all: DecoratedMethod<Spec>[]): void {
  if (!isCallable(method)) return;
  if (dependsOnRequest(method.wrapper)) {
    throw new TypeError(
      'its class is request-scoped, so the key cannot cover what it depends on. Call getOrLoad, with that among the arguments.',
    );
  }
  if (hasTwin(method, all)) {
    throw new TypeError(
      'its class is provided more than once, and the instances would share their answers. Provide it in one module and export it, or call getOrLoad.',
    );
  }
}

export function hasTwin(
  { owner, wrapper }: DecoratedMethod<Spec>,
  all: DecoratedMethod<Spec>[],
): boolean {
  return all.some((other) => other.owner === owner && other.wrapper.instance !== wrapper.instance);
}

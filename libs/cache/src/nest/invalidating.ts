import { isObservable, lastValueFrom } from 'rxjs';
import { joinSegments } from '../core/key.js';
import { tagScope } from '../core/scopes.js';
import type { Scope } from '../core/store.js';
import type { StampedeCache } from '../stampede-cache.js';
import { openApps } from './bindings.js';
import { messageOf } from './entries.js';
import { INVALIDATES, type InvalidationSpec } from './metadata.js';
import { declaredOn } from './wrap-method.js';

/** Runs in the place of a method with `@Invalidates` decorators. The outermost acts for them all. */
export function aroundWrite(spec: InvalidationSpec, instance: object, params: unknown[]): unknown {
  const specs = declaredOn<InvalidationSpec>(INVALIDATES, spec.prototype, spec.name);
  if (spec !== specs.at(-1) || openApps.size === 0) return spec.original.apply(instance, params);

  // An extra invalidation is always safe, so an instance that no app knows writes for every app.
  const owners = [...openApps].filter((app) => app.methodsOf(instance));
  const run = (owners.length > 0 ? owners : [...openApps]).reduce(
    (work, { cache }) =>
      () =>
        write(cache, specs, params, work),
    async (): Promise<unknown> => {
      const result = await spec.original.apply(instance, params);
      return isObservable(result) ? lastValueFrom(result) : result;
    },
  );
  return run();
}

function write(
  cache: StampedeCache,
  specs: InvalidationSpec[],
  params: unknown[],
  work: () => Promise<unknown>,
): Promise<unknown> {
  const targets = specs.map((spec) => new Target(cache, spec, params));
  return cache.changes.write(
    () => targets.flatMap((target) => target.scopesNow()),
    async () => {
      const result = await work();
      for (const target of targets) target.widenIfUnknown();
      return result;
    },
  );
}

/** What one decorator invalidates for one call. */
class Target {
  /** From before the method too, since an ORM clears the id of an entity that it removes. */
  private readonly kept: Scope[];
  private mistake: unknown;

  constructor(
    private readonly cache: StampedeCache,
    private readonly spec: InvalidationSpec,
    private readonly params: unknown[],
  ) {
    this.kept = this.named() ?? [];
  }

  scopesNow(): Scope[] {
    return [...this.kept, ...(this.named() ?? [])];
  }

  /** After a write whose decorator could not tell what it changed, anything that it covers may have. */
  widenIfUnknown(): void {
    if (this.kept.length > 0 || this.named()) return;
    const { cache, spec } = this;
    const { definition, prototype, name } = spec;
    const covered = cache.definitions.readers.filter((each) =>
      definition ? each.name === definition.name : each.definition.tags,
    );
    for (const space of covered) {
      this.kept.push({ space });
      const reason = `${prototype.constructor.name}.${name} has invalidated all its entries, because the function in its decorator threw: ${messageOf(this.mistake)}`;
      cache.emit({ type: 'uncached', cache: space.name, reason });
    }
  }

  private named(): Scope[] | undefined {
    const { definition, toArgs, toTags } = this.spec;
    try {
      if (!definition) {
        const tags = [toTags!(...this.params)].flat() as string[];
        return tags.map((tag) => tagScope(joinSegments([tag])));
      }
      const space = this.cache.reader(definition);
      return [{ space, id: toArgs && space.idOf(toArgs(...this.params)) }];
    } catch (error) {
      this.mistake = error;
      return undefined;
    }
  }
}

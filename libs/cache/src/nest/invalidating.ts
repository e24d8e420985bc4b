import { isObservable } from 'rxjs';
import { CacheUnavailableError } from '../core/errors.js';
import type { StampedeCache } from '../stampede-cache.js';
import type { MethodSpec } from './metadata.js';

/** One call of an `@Invalidates` method. */
export async function invalidating(
  cache: StampedeCache,
  { definition, name, original, toArgs }: MethodSpec,
  instance: object,
  params: unknown[],
): Promise<unknown> {
  const reader = cache.reader(definition);
  // Before and after, since an ORM clears the id of an entity that it removes, and sets a new one's.
  const before = reader.idOf(toArgs?.(...params));
  const result = await original.apply(instance, params);
  if (isObservable(result)) {
    throw new TypeError(`@Invalidates ${name} returns an Observable. Await it with lastValueFrom.`);
  }
  const ids = [before, reader.idOf(toArgs?.(...params))];
  await cache.changes.ofEntries('invalidated', reader, ids).catch((error: unknown) => {
    // The write has succeeded. This process obeys, and tells Redis as soon as it can.
    if (!(error instanceof CacheUnavailableError)) throw error;
  });
  return result;
}

// Only compiled, never run.
import {
  Cacheable,
  defineCache,
  Invalidates,
  InvalidatesAll,
  InvalidatesTag,
  type StampedeCache,
} from 'nestjs-stampede-cache';
import type { User } from './entities.js';
import { user } from './users.service.js';

/** Unlike an assignment, it tells `any` and a lookalike from the type itself. */
type Same<A, B> =
  (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

export async function readIsTheEntity(
  cache: StampedeCache,
  load: () => Promise<User>,
): Promise<true> {
  const read = await cache.getOrLoad(user, '1', load);
  return true satisfies Same<typeof read, User>;
}

export async function loaderMayReturnNull(
  cache: StampedeCache,
  load: () => Promise<User | null>,
): Promise<true> {
  const read = await cache.getOrLoad(user, '1', load);
  return true satisfies Same<typeof read, User | undefined>;
}

defineCache<{ id: number }>({ name: 'keyed', fresh: '1m', key: ({ id }) => [id] });
// @ts-expect-error Without a key, every id would share one value.
defineCache<{ id: number }>({ name: 'keyless', fresh: '1m' });

export class Decorated {
  @Invalidates(user, (row: { id: string }) => row.id)
  @InvalidatesAll(user)
  @InvalidatesTag((row: { id: string }) => [`user:${row.id}`])
  async save(_row: User, _options?: object): Promise<void> {}

  @Cacheable(user, { when: (id) => id.length > 0 })
  async find(_id: string): Promise<User | null> {
    return null;
  }

  @Cacheable(user, { args: (_: unknown, id: string) => id, when: (_, id) => id.length > 0 })
  async resolve(_parent: object, _id: string): Promise<User | null> {
    return null;
  }

  // @ts-expect-error The definition's argument is a string.
  @Cacheable(user)
  async byNumber(_id: number): Promise<User | null> {
    return null;
  }
}

const basket = defineCache<string, { items: string[] }>({
  name: 'basket',
  key: (id) => [id],
  fresh: '1m',
});

export async function setsWhatItGot(cache: StampedeCache): Promise<void> {
  await cache.set(basket, 'a', await cache.get(basket, 'b'));
  // @ts-expect-error A value of another shape.
  await cache.set(basket, 'a', { items: [1] });
}

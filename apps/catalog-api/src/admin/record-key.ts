import type { DefinitionAdmin } from '#cache';
import { InvalidFieldsException } from '../http/problem.js';
import { id } from '../records/fields.js';

/**
 * The Redis key that an operator means by `given`: itself if it is a whole key of this namespace,
 * and else that of the record with this id.
 */
export function recordKey(admin: DefinitionAdmin, given: string): string {
  const [namespace, , version = ''] = given.split(':');
  if (admin.report().prefix.startsWith(`${namespace}:`) && /^v\d+$/.test(version)) return given;

  // Taken as an id, it would answer 204 to someone who meant every entry, and change none.
  const detail =
    given === '*'
      ? 'is not a pattern. Leave it out to mean every entry'
      : id.safeParse(given).error?.issues[0]?.message;
  if (detail !== undefined) throw new InvalidFieldsException(400, [{ field: 'key', detail }]);
  return admin.keyFor({ id: given });
}

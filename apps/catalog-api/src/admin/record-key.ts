import { InvalidFieldsException } from '../http/problem.js';
import { id } from '../records/fields.js';

/** The characters of a segment that the cache writes as `%` and four hex digits. */
const ESCAPED = /[^\w.-]/g;

/**
 * The Redis key that an operator means by `given`: itself if it is a whole key of this namespace,
 * and else that of the record with this id.
 */
export function recordKey(prefix: string, given: string): string {
  const [namespace, , version = ''] = given.split(':');
  if (prefix.startsWith(`${namespace}:`) && /^v\d+$/.test(version)) return given;

  // Taken as an id, it would answer 204 to someone who meant every entry, and change none.
  const detail =
    given === '*'
      ? 'is not a pattern. Leave it out to mean every entry'
      : id.safeParse(given).error?.issues[0]?.message;
  if (detail !== undefined) throw new InvalidFieldsException(400, [{ field: 'key', detail }]);
  const hex = (unit: string): string => unit.charCodeAt(0).toString(16).padStart(4, '0');
  return `${prefix}:${given.replace(ESCAPED, (unit) => `%${hex(unit)}`)}`;
}

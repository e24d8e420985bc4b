import { hash } from 'node:crypto';
import { isDate } from 'node:util/types';

type Name = string | number | boolean | bigint;

/** `undefined` is an input that was left out, and a list is one that was given several times. */
export type KeySegment = Name | Date | null | undefined | readonly KeySegment[];

/** Names those who may share an answer, such as a user, or a tenant and a language. */
export type Audience = Name | Name[];

const PLAIN = /^[\w.-]+$/;
const SPECIAL = /[^\w.-]/g;

/**
 * Joins segments into an entry's id, which is its key without the definition's prefix. Different
 * segments never give the same id, and no id holds a space, a glob or a brace, which would move
 * the key to another cluster slot than its lock. A number is the same segment as its digits.
 */
export function joinSegments(segments: readonly KeySegment[]): string {
  let id = '';
  for (const segment of segments) id = id === '' ? escape(segment) : `${id}:${escape(segment)}`;
  return id;
}

/** Tells apart segments that give one id, such as `42` and `'42'`. It is empty if all are text. */
export function typesOf(segments: readonly KeySegment[]): string {
  if (segments.every((segment) => typeof segment === 'string')) return '';
  const types = (segments as unknown[]).flat(Infinity).map((segment) => typeof segment);
  return types.length === 1 ? types[0]! : hash('sha1', types.join(), 'base64url').slice(0, 6);
}

/** The id of an audience's own entry. No segment holds an `@`. */
export function withAudience(id: string, audience: Audience): string {
  return `${id}@${joinSegments(Array.isArray(audience) ? audience : [audience])}`;
}

export function withoutAudience(id: string): string {
  const at = id.indexOf('@');
  return at < 0 ? id : id.slice(0, at);
}

export function keyOf(prefix: string, id: string): string {
  return id === '' ? prefix : `${prefix}:${id}`;
}

function escape(segment: KeySegment): string {
  if (typeof segment === 'string') return escapeText(segment);
  // An escaped character is `%` and four hex digits, so no text gives any of these.
  if (segment === undefined || segment === null) return `%${segment}`;
  if (Array.isArray(segment)) return `%list.${escape(joinSegments(segment))}`;
  if (isDate(segment)) return `%time.${segment.getTime()}`;
  if (typeof segment === 'object' || typeof segment === 'function') {
    throw new TypeError(
      'A key segment cannot be an object. Put its fields in the key one by one. On a route, key is given one object with all the inputs.',
    );
  }
  return escapeText(String(segment));
}

function escapeText(text: string): string {
  if (PLAIN.test(text)) return text;
  return (
    text.replace(SPECIAL, (unit) => `%${unit.charCodeAt(0).toString(16).padStart(4, '0')}`) || '%'
  );
}

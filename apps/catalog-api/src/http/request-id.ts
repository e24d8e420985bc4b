import { randomBytes } from 'node:crypto';
import type { IncomingMessage } from 'node:http';

export const REQUEST_ID = 'x-request-id';

/** UUIDs, trace ids and base64, but nothing that a log or a header must escape. nginx has a copy. */
const SANE = /^[\w.:=+/@|-]{1,128}$/;

/** A count after a random prefix is unique in the fleet, and far cheaper than a UUID. */
const PREFIX = `${randomBytes(8).toString('hex')}-`;
let count = 0;

export function newRequestId(): string {
  return PREFIX + (count++).toString(36);
}

/** The caller's id if it is sane, and else a new one. */
export function requestIdOf({ headers }: IncomingMessage): string {
  const given = headers[REQUEST_ID];
  return typeof given === 'string' && SANE.test(given) ? given : newRequestId();
}

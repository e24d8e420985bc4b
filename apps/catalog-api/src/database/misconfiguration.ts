import { type DatabaseUnavailableError, sqlState } from './errors.js';

/** Postgres refuses the user or the password (28), or knows no such database (3D). */
const REFUSED_BY_POSTGRES = /^(28|3D)/;

/** PgBouncer gives this state to all its errors, outages too, so only its words tell them apart. */
const POOLER_STATE = '08P01';
const REFUSED_BY_POOLER =
  /authentication failed|no such (user|database)|does not exist|login rejected|SSL required|unsupported startup parameter/i;

/** Node's codes for a certificate that fails verification, and for a key file that cannot be read. */
const UNVERIFIED = /CERT|CRL|^UNABLE_TO_|^INVALID_(CA|PURPOSE)$|^(ENOENT|EACCES|EISDIR)$/;
/** The driver's own refusals have no code. */
const REFUSED_BY_DRIVER = /^SASL: |does not support SSL/;

/** Whether a failure to connect comes from the settings, so that waiting will not cure it. */
export function isMisconfiguration({ cause, reason }: DatabaseUnavailableError): boolean {
  const state = sqlState(cause);
  if (state === POOLER_STATE) return REFUSED_BY_POOLER.test(reason);
  if (state !== undefined) return REFUSED_BY_POSTGRES.test(state);
  const { code = '', syscall } = cause as NodeJS.ErrnoException;
  // A Unix socket is missing while its server is down.
  if (syscall === 'connect') return false;
  return UNVERIFIED.test(code) || REFUSED_BY_DRIVER.test(reason);
}

/**
 * A record's load keeps its place under the cap for as long as its query can run: 2 s to get a
 * connection, 5 s for the statement and 1 s more if Postgres is frozen.
 */
export const RECORD_LOAD_TIMEOUT = '8s';

/** A read that no load has answered by then gets 503. */
export const MAX_WAIT = '5s';

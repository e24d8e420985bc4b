import { setImmediate } from 'node:timers/promises';

let turn: Promise<void> | undefined;

/**
 * Resolves once every request that is ready has been read. Answering them back to back, with no
 * reads in between, takes about a seventh less CPU.
 */
export function afterOtherRequests(): Promise<void> {
  return (turn ??= setImmediate().then(() => (turn = undefined)));
}

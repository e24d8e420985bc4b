import type { EntryKey, StoredEntry } from '../core/store.js';

const HEADER = /^([fsn]) ([\w.-]+) (\d+) (\d+) (\d+)\n/;
/** The longest header. The scripts read no further to find one. */
const HEADER_BYTES = 128;

type Fields = readonly [string, string, number, number, number, number | '', string];

/**
 * An entry as the scripts take it.
 * @param timerLeft at the most, the TTL that the script's timer key had when the entry's life began
 */
export function fieldsOf({ tags }: EntryKey, entry: StoredEntry, timerLeft: number): Fields {
  const { loadId, found, livesFor, freshFor, buildMs, hasDeadline } = entry;
  const state = found ? 'f' : 'n';
  return [loadId, state, livesFor, freshFor, buildMs, hasDeadline ? timerLeft : '', tags.join()];
}

export function parseEntry(stored: string | null, livesFor: number): StoredEntry | undefined {
  const [header, state, loadId = '', life, fresh, buildMs] = HEADER.exec(stored ?? '') ?? [];
  if (stored === null || header === undefined || header.length > HEADER_BYTES) return undefined;
  const age = Number(life) - livesFor;
  const freshFor = Math.min(Number(fresh) - age, state === 's' ? 0 : Infinity);
  const json = stored.slice(header.length);
  return { loadId, found: state !== 'n', json, age, freshFor, livesFor, buildMs: Number(buildMs) };
}

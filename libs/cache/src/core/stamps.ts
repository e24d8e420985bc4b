import { randomBytes } from 'node:crypto';
import type { EntryKey, SaveOutcome, Stamps, StoredContent } from './store.js';

/*
 * A stamp is a random token in the store. There is one for the namespace, one for each definition,
 * one for each tag, and one for a key that has audiences or may be served stale. A load is named
 * after the stamps that it found, and its entry is served only while they are the same. So an
 * invalidation need not find any entry, and a stamp that is evicted costs a load and nothing else.
 */

/** `expiries` changes when the namespace, the definition, a tag or an audience's key is expired. */
export function stampsFrom(
  origin: string,
  invalidations: string,
  expiries: string,
  fromInvalidation: boolean,
): Stamps {
  return {
    name: `${origin}.${invalidations}.${expiries}.`,
    origin,
    invalidations,
    fromInvalidation,
  };
}

const PROCESS = randomBytes(9).toString('base64url');
let loads = 0;

/** Unique across the fleet. A load that has seen no stamps gets a name that matches none. */
export function nameLoad({ types = '' }: EntryKey, stamps: Stamps | undefined): string {
  return `${stamps?.name ?? ''}${PROCESS}${loads++}.${types}`;
}

/** Whether a load was for a key of these `types`. */
export function wasLoadedFor(loadId: string, types: string): boolean {
  return loadId.endsWith(`.${types}`);
}

/** What has become of a load's result since it began. `lost`: the store can no longer tell. */
export function judge(loadId: string, now: Stamps): 'current' | 'expired' | 'invalidated' | 'lost' {
  // Every read comes here, and `startsWith` takes five times as long.
  if (loadId.slice(0, now.name.length) === now.name) return 'current';
  const [origin, invalidations] = loadId.split('.');
  if (origin !== now.origin) return 'lost';
  return invalidations === now.invalidations ? 'expired' : 'invalidated';
}

export function saveOutcome({ space }: EntryKey, content: StoredContent, now: Stamps): SaveOutcome {
  const standing = judge(content.loadId, now);
  if (standing === 'current') return 'stored';
  return standing === 'expired' && content.found && space.policy.servesStale
    ? 'stored-stale'
    : 'fenced';
}

/**
 * Whether a near copy may be served as stale although the store has no entry for it. It may if its
 * stamps still match, as after `DEL`, or if the store has started over and has seen no invalidation
 * since, as after `FLUSHALL`.
 */
export function outlivesEntry(then: Stamps | undefined, now: Stamps): boolean {
  if (then?.origin !== now.origin && !now.fromInvalidation) return true;
  return then?.invalidations === now.invalidations && then.invalidationId === now.invalidationId;
}

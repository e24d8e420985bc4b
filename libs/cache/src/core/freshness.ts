import { isDeepStrictEqual } from 'node:util';
import { Content, Expiring, type Entry } from './entry.js';
import type { Policy } from './policy.js';
import type { Runtime } from './runtime.js';
import { judge, outlivesEntry } from './stamps.js';
import type { Reading, Stamps, StoredEntry } from './store.js';
import { JITTER, WARMER_TICK } from './timing.js';

/** What a loader has just returned, and for how long it is to be kept. Throws if it cannot be. */
export function toEntry(
  { policy, deps }: Runtime,
  loadId: string,
  loaded: unknown,
  durationMs: number,
): { content: Content; stored: StoredEntry } {
  const content = Content.of(loadId, loaded, deps.format);
  const { found, json } = content;
  const spread = 1 + JITTER * (2 * deps.random() - 1);
  const { freshMs = Infinity, lifetimeMs = Infinity } = loaded instanceof Expiring ? loaded : {};
  const fresh = found ? Math.min(policy.fresh, freshMs) : policy.notFoundFor;
  const jittered = Math.max(1, Math.round(fresh * spread));
  const longest = found ? (policy.staleUntil ?? jittered) : jittered;
  const hasDeadline = lifetimeMs < Infinity;
  const livesFor = Math.min(longest, lifetimeMs);
  const [freshFor, buildMs] = [Math.min(jittered, livesFor), Math.ceil(durationMs)];
  const stored = { loadId, found, json, age: 0, freshFor, livesFor, buildMs, hasDeadline };
  return { content, stored };
}

/** Where nothing stale is served, such an entry only answers those who are waiting for it. */
export function staleFromTheStart(entry: StoredEntry, { servesStale }: Policy): StoredEntry {
  return { ...entry, freshFor: 0, livesFor: servesStale && entry.found ? entry.livesFor : 0 };
}

/** The stored entry, with the fresh time that its stamps leave it, if it may be served at all. */
export function servable({ entry, stamps }: Reading, policy: Policy): StoredEntry | undefined {
  const standing = entry && entry.livesFor > 0 && judge(entry.loadId, stamps);
  if (!entry || (standing !== 'current' && standing !== 'expired')) return undefined;
  // An entry from before `fresh` was shortened obeys the new setting.
  const most = standing === 'expired' ? 0 : Math.ceil(policy.fresh * (1 + JITTER)) - entry.age;
  const capped = entry.freshFor <= most ? entry : { ...entry, freshFor: most };
  return capped.freshFor > 0 || (policy.servesStale && entry.found) ? capped : undefined;
}

/** The store's entry, unless a copy has outlived it, or was loaded alone after it had turned stale. */
export function newerOf(
  stored: Entry | undefined,
  copy: Entry,
  stamps: Stamps,
  now: number,
): Entry | undefined {
  const isNewer =
    !stored || (!copy.isShared && stored.freshUntil <= now && stored.builtAt <= copy.builtAt);
  if (!isNewer || !outlivesEntry(copy.stamps, stamps)) return stored;
  // What a full store could not take was never there, and so has not been deleted.
  const staysFresh = !copy.isShared && isDeepStrictEqual(copy.stamps, stamps);
  return { ...copy, stamps, freshUntil: Math.min(copy.freshUntil, staysFresh ? Infinity : now) };
}

/**
 * Whether to rebuild an entry that is still fresh. XFetch does so `builds` build times early, and a
 * warmed key also leaves room for its next check. Neither does in the first half of the fresh time.
 */
export function isDueEarly(
  entry: Entry,
  policy: Policy,
  isWarmed: boolean,
  builds: number,
  now: number,
): boolean {
  const { builtAt, freshUntil, buildMs } = entry;
  const untilNextCheck = Math.max(policy.nearTrust / 2 + WARMER_TICK, (freshUntil - builtAt) / 20);
  const lead = isWarmed ? untilNextCheck + Math.max(builds, 1.5) * buildMs : builds * buildMs;
  return freshUntil - now <= Math.min(lead, (freshUntil - builtAt) / 2);
}

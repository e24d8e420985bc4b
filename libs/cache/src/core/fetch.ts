import { Content, entryFrom, type Entry } from './entry.js';
import { newerOf, servable } from './freshness.js';
import type { Copy, Moment } from './near-cache.js';
import type { Runtime } from './runtime.js';
import type { EntryKey, Reading, StoredContent } from './store.js';

export interface Fetched {
  /** The store's entry, if its stamps prove it to be current. */
  readonly stored: Entry | undefined;
  /** That, or else a copy which may outlive it. */
  readonly entry: Entry | undefined;
}

/** Judges the reply to a request that was `sent` with this `copy` in hand, and keeps what it proves. */
export function takeReading(
  runtime: Runtime,
  key: EntryKey,
  reading: Reading,
  copy: Copy | undefined,
  sent: Moment,
): Fetched {
  const { near, policy } = runtime;
  const valid = sent.at < sent.trustLimit ? servable(reading, policy) : undefined;
  const content = valid && contentOf(runtime, valid, copy);
  const stored = content && entryFrom(content, valid, reading.stamps, sent.at);
  const mayOutlive = copy && near.mayServeStale(copy);
  const entry = mayOutlive ? newerOf(stored, copy, reading.stamps, sent.at) : stored;
  if (!reading.isShardCopy) near.set(key, entry, sent);
  return { stored, entry };
}

/** `undefined` if it cannot be decoded, which makes it a miss. */
export function contentOf(
  { deps, name }: Runtime,
  stored: StoredContent,
  copy: Copy | undefined,
): Content | undefined {
  try {
    if (stored.loadId === copy?.content.loadId) return copy.content;
    const content = new Content(stored);
    if (content.found) deps.format.assertReadable(content.value);
    return content;
  } catch {
    deps.emit({ type: 'unreadable-entry', cache: name });
    return undefined;
  }
}

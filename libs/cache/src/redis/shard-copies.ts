import { LRUCache } from 'lru-cache';
import type { Clock } from '../core/clock.js';
import { keyOf } from '../core/key.js';
import { scopeName, scopeNamesOf } from '../core/scopes.js';
import { judge } from '../core/stamps.js';
import type { EntryKey, Notice, Reading, Stamps, StoredEntry } from '../core/store.js';
import { SHARD_COPY_LIFE } from '../core/timing.js';
import { beside } from './keys.js';
import type { Link } from './link.js';
import { defineOperation } from './script.js';

/*
 * No invalidation is sent to a shard copy: it dies within `SHARD_COPY_LIFE` of the read that filled
 * it. That life starts with an empty claim, made before the read, so that a fill which arrives late
 * cannot lengthen it.
 */
const READ = defineOperation({
  name: 'readShardCopy',
  keys: ['key'],
  parameters: ['token'],
  stopsWhenFull: true,
  body: `
  local copy = text('GET', key)
  if copy then return { copy, redis.call('PTTL', key) } end
  redis.pcall('SET', key, token, 'PX', ${SHARD_COPY_LIFE})
`,
});

const FILL = defineOperation({
  name: 'fillShardCopy',
  keys: ['key'],
  parameters: ['token'],
  hasPayload: true,
  stopsWhenFull: true,
  body: `
  if text('GET', key) == token then redis.pcall('SET', key, payload, 'KEEPTTL') end
`,
});

export const SHARD_COPY_OPERATIONS = [READ, FILL];

/** The copy and its TTL; `null` if this read has claimed it; `undefined` if the read failed. */
type ReadReply = [copy: string, ttl: number] | null | undefined;

type Header = Omit<StoredEntry, 'json'> & { readonly stamps: Stamps };

/** Spreads the reads of a hot entry over a cluster's shards, with a short-lived copy on each. */
export class ShardCopies {
  private reads: number = 0;
  /** The latest changes that this process knows of. Copies lag behind them, and are passed over. */
  private readonly changedAt: LRUCache<string, number> = new LRUCache({
    max: 1000,
    dispose: (at, _, reason) => reason === 'evict' && (this.forgottenAt = at),
  });
  private forgottenAt: number = -Infinity;

  constructor(
    private readonly link: Link,
    private readonly clock: Clock,
  ) {}

  onChange({ type, prefix, id }: Notice): void {
    if (!this.link.isCluster || (type !== 'invalidated' && type !== 'expired')) return;
    this.changedAt.set(scopeName(prefix, id), this.clock.now());
  }

  /** Reads the next copy, and falls back on `readEntry`. Only that can start a rebuild. */
  async get(key: EntryKey, readEntry: () => Promise<Reading>): Promise<Reading> {
    const { link } = this;
    const anchors = link.primaries.anchorPerUsableShard();
    if (anchors.length < 2 || this.hasJustChanged(key)) return readEntry();
    const keys = [beside(anchors[this.reads++ % anchors.length]!, keyOf(key.space.prefix, key.id))];
    const token = link.newToken();
    const reply = (await link.calls.run(READ, keys, [token]).catch(() => undefined)) as ReadReply;
    const copy = reply && decode(...reply);
    if (copy) return copy;

    const reading = await readEntry();
    const { entry, stamps } = reading;
    const isWorthCopying = entry?.found && entry.livesFor > SHARD_COPY_LIFE;
    if (reply === null && isWorthCopying && judge(entry.loadId, stamps) === 'current') {
      const { json, ...times } = entry;
      const payload = `${JSON.stringify({ ...times, stamps } satisfies Header)}\n${json}`;
      // A copy that stays empty costs nothing.
      link.calls.run(FILL, keys, [token], payload).catch(() => undefined);
    }
    return reading;
  }

  private hasJustChanged(key: EntryKey): boolean {
    const times = scopeNamesOf(key).map((name) => this.changedAt.peek(name) ?? this.forgottenAt);
    return this.clock.now() - Math.max(...times) <= SHARD_COPY_LIFE;
  }
}

/** `undefined` for a claim that has not been filled. */
function decode(copy: string, ttl: number): Reading | undefined {
  const end = copy.indexOf('\n');
  if (end < 0 || ttl <= 0) return undefined;
  const { stamps, age, freshFor, livesFor, ...rest } = JSON.parse(copy.slice(0, end)) as Header;
  const elapsed = SHARD_COPY_LIFE - ttl;
  const times = { age: age + elapsed, freshFor: freshFor - elapsed, livesFor: livesFor - elapsed };
  return { entry: { ...rest, ...times, json: copy.slice(end + 1) }, stamps, isShardCopy: true };
}

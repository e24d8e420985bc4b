import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Clock } from '../core/clock.js';
import { keyOf } from '../core/key.js';
import { scopeName, scopeNamesOf } from '../core/scopes.js';
import { judge, nameLoad, saveOutcome, stampsFrom } from '../core/stamps.js';
import type {
  Change,
  EntryKey,
  Held,
  Keyspace,
  LockReply,
  LockRequest,
  Reading,
  SaveOutcome,
  Stamps,
  StoredEntry,
} from '../core/store.js';
import { coolDownAfter } from '../core/timing.js';
import type { BackingStore, ChangePart } from '../stores/backing-store.js';

interface Kept {
  readonly entry: StoredEntry;
  readonly tags: readonly string[];
  readonly savedAt: number;
}

const MOST_BYTES = 64 * 2 ** 20;
const MOST_STAMP_BYTES = 32 * 2 ** 20;

/**
 * A store for a fleet of one process. That runs one load of a key at a time, so no lock is
 * ever held against it, and there are no broadcasts or turns. Stamps are the fence.
 */
export class MemoryStore implements BackingStore {
  readonly available: boolean = true;
  readonly isSharded: boolean = false;
  readonly identity: string = randomUUID();
  private readonly entries: LRUCache<string, Kept> = new LRUCache({
    maxSize: MOST_BYTES,
    sizeCalculation: ({ entry }, key) => 400 + 2 * (entry.json.length + key.length),
  });
  private readonly stamps: LRUCache<string, Record<Change['kind'], number>> = new LRUCache({
    maxSize: MOST_STAMP_BYTES,
    sizeCalculation: (_, name) => 100 + name.length,
    memoMethod: () => ({ invalidated: ++this.tokens, expired: 0 }),
  });
  private readonly coolsUntil: LRUCache<string, number> = new LRUCache({ max: 10_000 });
  private readonly holders: Map<string, string> = new Map();
  private tokens: number = 0;

  constructor(private readonly clock: Clock) {}

  async open(): Promise<void> {}

  async close(): Promise<void> {
    this.entries.clear();
  }

  async get(key: EntryKey): Promise<Reading> {
    const stamps = this.stampsOf(key);
    const kept = this.entries.get(keyOf(key.space.prefix, key.id));
    if (kept === undefined) return { entry: undefined, stamps };
    const { freshFor, livesFor } = kept.entry;
    const age = this.clock.now() - kept.savedAt;
    return {
      entry: { ...kept.entry, age, freshFor: freshFor - age, livesFor: livesFor - age },
      stamps,
    };
  }

  async confirm(copies: readonly Held[]): Promise<boolean[]> {
    return copies.map(({ key, content: { loadId } }) => {
      const kept = this.entries.get(keyOf(key.space.prefix, key.id));
      return kept?.entry.loadId === loadId && judge(loadId, this.stampsOf(key)) === 'current';
    });
  }

  async tagsOf({ prefix }: Keyspace, id: string): Promise<readonly string[]> {
    return this.entries.peek(keyOf(prefix, id))?.tags ?? [];
  }

  async lock({ space, id }: EntryKey, request: LockRequest): Promise<LockReply> {
    const { loadId, seen, skipsCoolDown } = request;
    const key = keyOf(space.prefix, id);
    const [stored, holder] = [this.entries.peek(key)?.entry.loadId, this.holders.get(key)];
    const isCooling = !skipsCoolDown && this.clock.now() < (this.coolsUntil.get(key) ?? -Infinity);
    const offered = isCooling ? 'cooling-down' : loadId ? 'granted' : 'free';
    const state = stored === seen ? offered : 'entry-changed';
    if (state === 'granted') this.holders.set(key, loadId!);
    return { state, failures: 0, holder, earlierLoads: stored ? [stored] : [] };
  }

  async save(key: EntryKey, entry: StoredEntry): Promise<SaveOutcome> {
    const outcome = saveOutcome(key, entry, this.stampsOf(key));
    if (outcome !== 'fenced') this.put(key, entry);
    await this.release(key, entry.loadId, 0);
    return outcome;
  }

  async release({ space, id }: EntryKey, _loadId: string, failures: number): Promise<void> {
    const key = keyOf(space.prefix, id);
    this.holders.delete(key);
    this.coolsUntil.set(key, failures > 0 ? this.clock.now() + coolDownAfter(failures) : undefined);
  }

  async change({ kind, space, id, replacement }: Change): Promise<void> {
    const stamp = this.stamps.peek(scopeName(space?.prefix, id));
    if (stamp) stamp[kind] = ++this.tokens;
    if (kind === 'invalidated' && space && id !== undefined)
      this.entries.delete(keyOf(space.prefix, id));
    if (!replacement) return;
    const { key, entry } = replacement;
    this.put(key, { ...entry, loadId: nameLoad(key, this.stampsOf(key)) });
  }

  partsOf(change: Change): ChangePart[] {
    return [{ ...change, part: '' }];
  }

  partFor(): string {
    return '';
  }

  async takeTurn(): Promise<boolean> {
    return true;
  }

  async renew(): Promise<void> {}
  async endTurn(): Promise<void> {}

  private put({ space, id, tags }: EntryKey, entry: StoredEntry): void {
    this.entries.set(keyOf(space.prefix, id), { entry, tags, savedAt: this.clock.now() });
  }

  private stampsOf(key: EntryKey): Stamps {
    const all = scopeNamesOf(key).map((name) => this.stamps.memo(name));
    const tokens = (kind: Change['kind']): string => all.map((stamp) => stamp[kind]).join();
    return stampsFrom('memory', tokens('invalidated'), tokens('expired'), true);
  }
}

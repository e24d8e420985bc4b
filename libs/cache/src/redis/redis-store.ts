import { systemClock, type Clock } from '../core/clock.js';
import { keyOf } from '../core/key.js';
import { nameLoad, saveOutcome } from '../core/stamps.js';
import type {
  Change,
  EntryKey,
  GetOptions,
  Held,
  Keyspace,
  LockReply,
  LockRequest,
  Notice,
  Reading,
  SaveOutcome,
  Scope,
  Stamps,
  StoredEntry,
  Verdict,
} from '../core/store.js';
import type { BackingStore, ChangePart } from '../stores/backing-store.js';
import { coolDownAfter, JITTER, LOCK_LIFE } from '../core/timing.js';
import { CONFIRM, Confirmations } from './confirmations.js';
import { fieldsOf, parseEntry } from './entry-format.js';
import * as entries from './entry-operations.js';
import { beside, neighboursOf } from './keys.js';
import { Link, type LinkOptions } from './link.js';
import { SHARD_COPY_OPERATIONS, ShardCopies } from './shard-copies.js';
import { STAMP_OPERATIONS, StampKeys, withMark } from './stamp-keys.js';
import * as turns from './turn-operations.js';

const OPERATIONS = [
  CONFIRM,
  ...Object.values(entries),
  ...Object.values(turns),
  ...STAMP_OPERATIONS,
  ...SHARD_COPY_OPERATIONS,
];

type GetReply = [mark: string | null, ttl: number, stored: string | null];
type RawLockReply = [
  state: LockReply['state'],
  failures: number,
  stored: string | null,
  holder: string | null,
  flags: string,
  claimant: string | null,
  handoff: string | null,
];

export interface RedisStoreOptions extends LinkOptions {
  /**
   * Names the state of the loaders' source, for one that can go back in time, as a database does in
   * a restore. A never-stale entry is served only while this is what it was when its load began.
   */
  readonly sourceStamp?: () => string;
}

export class RedisStore implements BackingStore {
  private readonly link: Link;
  private readonly stamps: StampKeys;
  private readonly confirmations: Confirmations;
  private readonly shardCopies: ShardCopies;
  private readonly clock: Clock;

  constructor(options: RedisStoreOptions) {
    this.link = new Link(options, OPERATIONS);
    this.stamps = new StampKeys(this.link, options.sourceStamp);
    this.confirmations = new Confirmations(this.link, this.stamps);
    this.clock = options.clock ?? systemClock;
    this.shardCopies = new ShardCopies(this.link, this.clock);
  }

  get available(): boolean {
    return this.link.primaries.anyUsable;
  }

  get isSharded(): boolean {
    return this.link.calls.enforcesSlots;
  }

  get identity(): string | undefined {
    return this.link.primaries.identity;
  }

  open(onNotice: (notice: Notice) => void): Promise<void> {
    return this.link.open((notice) => {
      this.shardCopies.onChange(notice);
      onNotice(notice);
    });
  }

  async close(): Promise<void> {
    this.link.close();
  }

  get(key: EntryKey, { have = '', hot }: GetOptions = {}): Promise<Reading> {
    if (!hot) return this.readEntry(key, have);
    return this.shardCopies.get(key, () => this.readEntry(key, have));
  }

  confirm(copies: readonly Held[]): Promise<Verdict[]> {
    return this.confirmations.confirm(copies);
  }

  async tagsOf({ prefix }: Keyspace, id: string): Promise<readonly string[]> {
    const list = await this.link.calls.run(
      entries.TAGS_OF,
      [beside(keyOf(prefix, id), 'tags')],
      [],
    );
    return (list as string | null)?.split(',') ?? [];
  }

  async lock(key: EntryKey, request: LockRequest): Promise<LockReply> {
    const { loadId = '', seen = '', waiting, skipsCoolDown = false } = request;
    const keys = keysOf(key, '', 'lock', 'claim', 'cool', 'handoff');
    const args = [
      loadId,
      seen,
      Number(waiting),
      Number(skipsCoolDown),
      loadLife(key.space),
    ] as const;
    const reply = await this.link.calls.run(entries.LOCK, keys, args).catch((error: unknown) => {
      // A call that timed out may still take the lock. This follows it on the same connection.
      if (loadId !== '') this.release(key, loadId, 0).catch(() => undefined);
      throw error;
    });
    const [state, failures, stored, running, flags, claimant, fenced] = reply as RawLockReply;
    const holder = running !== null && !/[ie]/.test(flags) ? running : undefined;
    const handoff = parseEntry(fenced, 0);
    const others = [stored, running, claimant, handoff?.loadId];
    const earlierLoads = others.filter((id): id is string => Boolean(id) && id !== holder);
    return { state, failures, holder, earlierLoads, handoff };
  }

  async renew(key: EntryKey, loadId: string): Promise<void> {
    await this.link.calls.run(entries.RENEW, keysOf(key, 'lock', 'claim'), [loadId]);
  }

  save(key: EntryKey, entry: StoredEntry): Promise<SaveOutcome> {
    const { space, id } = key;
    const { prefix, policy } = space;
    const keys = keysOf(key, '', 'lock', 'claim', 'cool', 'handoff', 'mark', ...tagsKeyOf(key));
    // A never-stale copy is dropped by the invalidation that makes a new load necessary.
    const hasCopies = Number(policy.near && policy.servesStale);
    const fields = fieldsOf(key, entry, loadLife(space) - entry.buildMs);
    return this.stamps.readWith(
      key,
      stampLife(space, entry),
      () => this.link.calls.run(entries.SAVE, keys, [...fields, hasCopies, prefix, id], entry.json),
      (outcome, stamps) => {
        const byStamps = saveOutcome(key, entry, stamps);
        return outcome === 'stored' || byStamps === 'fenced' ? byStamps : (outcome as SaveOutcome);
      },
    );
  }

  async release(key: EntryKey, loadId: string, failures: number): Promise<void> {
    const coolDown = failures > 0 ? coolDownAfter(failures) : 0;
    const args = [loadId, failures, coolDown, key.space.prefix, key.id] as const;
    await this.link.calls.run(entries.RELEASE, keysOf(key, 'lock', 'claim', 'cool'), args);
  }

  async change(change: ChangePart): Promise<void> {
    const { kind, space, id } = change;
    const notice = { type: kind, prefix: space?.prefix, id };
    if (space !== undefined && id !== undefined) {
      const changed = this.changeEntry(change, space, id);
      await Promise.all([changed, this.link.countChange(keyOf(change.part, id))]);
    } else {
      await this.stamps.replace(change);
      const prefixes = space ? versionsOf(space) : [undefined];
      await Promise.all(prefixes.map((prefix) => this.link.announce({ ...notice, prefix })));
    }
    this.shardCopies.onChange(notice);
  }

  /** An entry's change has a part for each version, a tag's has one, and any other one for each anchor. */
  partsOf({ kind, space, id, replacement }: Change): ChangePart[] {
    const { anchors } = this.link.primaries;
    const parts = id === undefined ? anchors : space ? versionsOf(space) : [''];
    return parts.map((part) => ({
      kind,
      space,
      id,
      part,
      replacement: part === space?.prefix ? replacement : undefined,
    }));
  }

  partFor({ space, id }: Scope, key: EntryKey): string {
    if (id !== undefined) return space?.prefix ?? '';
    return this.link.primaries.anchorNear(keyOf(key.space.prefix, key.id));
  }

  async takeTurn({ prefix, policy }: Keyspace, token: string): Promise<boolean> {
    const args = [token, policy.maxFleetLoads] as const;
    return (await this.link.calls.run(turns.TAKE_TURN, turnKeysOf(prefix), args)) === 1;
  }

  async endTurn({ prefix, policy }: Keyspace, token: string): Promise<void> {
    await this.link.calls.run(turns.END_TURN, turnKeysOf(prefix), [
      token,
      policy.maxFleetLoads,
      prefix,
    ]);
  }

  private async changeEntry(change: ChangePart, space: Keyspace, id: string): Promise<unknown> {
    const { link, stamps, clock } = this;
    const { kind, part, replacement } = change;
    const { near, staleUntil = 0 } = space.policy;
    const names = ['', 'lock', 'claim', 'mark', 'cool', 'ticket'];
    const keys = keysOf({ space: { prefix: part }, id }, ...names);
    const args = [kind, staleUntil, Number(part !== space.prefix), Number(near), part, id] as const;
    if (!replacement) return link.calls.run(entries.CHANGE, keys, args);

    const { key, entry } = replacement;
    const [token, askedAt] = [link.newToken(), clock.now()];
    const loadId = await stamps.readWith(
      key,
      stampLife(space, entry),
      () => link.calls.run(entries.TAKE_TICKET, keysOf(key, 'ticket'), [token]),
      (_, now) => nameLoad(key, now),
    );
    const fields = fieldsOf(
      key,
      { ...entry, loadId },
      LOCK_LIFE + Math.ceil(clock.now() - askedAt),
    );
    keys.push(...keysOf(key, ...tagsKeyOf(key)));
    return link.calls.run(entries.REPLACE, keys, [...args, ...fields, token], entry.json);
  }

  private readEntry(key: EntryKey, have: string): Promise<Reading> {
    const { near, servesStale } = key.space.policy;
    const life = loadLife(key.space);
    const call = (entryKey: string): Promise<unknown> => {
      const keys = near && servesStale ? [entryKey, beside(entryKey, 'mark')] : [entryKey];
      return this.link.calls.run(entries.GET, keys, [have, life]);
    };
    return this.stamps.readWith(key, life, call, readingOf);
  }
}

function readingOf(reply: unknown, stamps: Stamps): Reading {
  const [mark, ttl, stored] = reply as GetReply;
  return { entry: parseEntry(stored, ttl), stamps: mark ? withMark(stamps, mark) : stamps };
}

/** How long what a load depends on must last. */
function loadLife({ policy }: Keyspace): number {
  return policy.loadTimeout + LOCK_LIFE;
}

/** The same for all of a definition's entries, so that a batch extends its stamps once. */
function stampLife({ policy }: Keyspace, { found }: StoredEntry): number {
  const longest = (fresh: number): number => Math.ceil(fresh * (1 + JITTER));
  return found ? (policy.staleUntil ?? longest(policy.fresh)) : longest(policy.notFoundFor);
}

function tagsKeyOf({ tags }: EntryKey): string[] {
  return tags.length > 0 ? ['tags'] : [];
}

function versionsOf({ prefix }: Keyspace): string[] {
  return [prefix, ...neighboursOf(prefix)];
}

/** The entry's companions by name. `''` is the entry's own key. */
function keysOf(
  { space, id }: { space: { prefix: string }; id: string },
  ...names: string[]
): string[] {
  const key = keyOf(space.prefix, id);
  return names.map((name) => (name === '' ? key : beside(key, name)));
}

function turnKeysOf(prefix: string): string[] {
  return [`${prefix}#turns`, beside(`${prefix}#turns`, 'leases')];
}

import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { andThen, type Eventual } from '../core/eventual.js';
import { keyOf, withoutAudience } from '../core/key.js';
import { scopesOf } from '../core/scopes.js';
import { stampsFrom } from '../core/stamps.js';
import type { EntryKey, Keyspace, Stamps } from '../core/store.js';
import type { ChangePart } from '../stores/backing-store.js';
import { beside } from './keys.js';
import type { Link } from './link.js';
import { defineOperation } from './script.js';

/**
 * The deletion changes nothing. A demoted primary refuses it, though it goes on answering reads. In
 * a cluster that redirects instead, and a key that never exists would stall a slot that is moving.
 */
const SHARED_STAMPS = defineOperation({
  name: 'sharedStamps',
  keys: ['ofNamespace', 'ofDefinition', 'nothing'],
  parameters: ['life', 'lineage', 'seen'],
  body: `
  if nothing then redis.call('DEL', nothing) end
  return namespaceStamp(ofNamespace, life, lineage, seen) .. ' ' .. stamp(ofDefinition, life)
`,
});

const STAMP = defineOperation({
  name: 'stamp',
  keys: ['key'],
  parameters: ['life'],
  body: `
  return stamp(key, life)
`,
});

const RESTAMP = defineOperation({
  name: 'restamp',
  keys: ['key'],
  parameters: ['kind', 'life'],
  body: `
  restamp(key, kind, life)
`,
});

export const STAMP_OPERATIONS = [SHARED_STAMPS, STAMP, RESTAMP];

/** How long the namespace's stamp tells near copies of its invalidation. */
const LONGEST_STALE = 24 * 3_600_000;

/** Stamps as read, the namespace's first. */
class RawStamps {
  private condensed: { readonly under: string; readonly stamps: Stamps } | undefined;

  /** @param origins the replication ids of the servers that had them, and the source's stamp */
  constructor(
    readonly values: readonly string[],
    readonly origins: readonly string[],
    private readonly hasTags: boolean = false,
  ) {}

  /** For an entry on the server with this replication id. Most reads of a batch ask for the same. */
  under(replicationId: string): Stamps {
    if (this.condensed?.under === replicationId) return this.condensed.stamps;
    const halves = this.values.map((value) => value.split('/'));
    const invalidations = halves.map(([token]) => token);
    const stamps = stampsFrom(
      replicationId + digest([invalidations[0], ...this.origins]),
      digest(invalidations),
      digest(halves.map(([, token]) => token)),
      // A tag is invalidated by deleting its stamp, which leaves no sign.
      this.hasTags || invalidations.some(isInvalidation),
    );
    this.condensed = { under: replicationId, stamps };
    return stamps;
  }
}

/**
 * The stamps in Redis. The namespace's and each definition's are kept beside every anchor, and an
 * entry uses those on its own shard. So they make no shard hot, and no shard depends on another.
 */
export class StampKeys {
  constructor(
    private readonly link: Link,
    private readonly sourceStamp: (() => string) | undefined,
  ) {}

  /**
   * Reads an entry's stamps, and then makes a `call` about the entry in the same round trip.
   * @param life makes those that are missing, and has them all last that long, unless it is zero
   */
  readWith<Result>(
    key: EntryKey,
    life: number,
    call: (entryKey: string) => Promise<unknown>,
    combine: (reply: unknown, stamps: Stamps) => Result,
  ): Promise<Result> {
    const entryKey = keyOf(key.space.prefix, key.id);
    const stamps = this.read(key, entryKey, life);
    // The replication id is taken last, so that it is of the server that had the entry.
    return call(entryKey).then((reply) =>
      andThen(stamps.raw, (raw) =>
        combine(reply, raw.under(this.link.primaries.replicationIdOf(entryKey))),
      ),
    );
  }

  /** For a change of a tag, or of a whole definition or the namespace beside one anchor. */
  async replace({ kind, space, id, part }: ChangePart): Promise<void> {
    const key =
      id === undefined ? beside(part, space ? `stamp:${space.name}` : 'stamp') : this.keyOfTag(id);
    const life = space ? (space.policy.staleUntil ?? 0) : id === undefined ? LONGEST_STALE : 0;
    const { link } = this;
    await Promise.all([link.calls.run(RESTAMP, [key], [kind, life]), link.countChange(key)]);
  }

  private read(key: EntryKey, entryKey: string, life: number): Arriving {
    const { space, id, tags } = key;
    const { link } = this;
    const anchor = link.primaries.anchorNear(entryKey);
    const shared = link.calls.share(`${anchor} ${space.name} ${life}`, () =>
      arriving(this.readShared(space, anchor, life)),
    );
    if (!hasOwnStamps(key)) return shared;

    // The entry's own changes act on it directly, and the widest two scopes have the shared stamps.
    const others = scopesOf(key).flatMap((scope) => {
      if (scope.id === undefined || (scope.space && scope.id === id)) return [];
      return scope.space ? beside(keyOf(space.prefix, scope.id), 'mark') : this.keyOfTag(scope.id);
    });
    const raws = others.map((each) =>
      link.calls.share(`${each} ${life}`, () => this.readOne(each, life)),
    );
    return arriving(
      Promise.all([shared.raw, ...raws]).then(
        (all) =>
          new RawStamps(
            all.flatMap((raw) => raw.values),
            all.flatMap((raw) => raw.origins),
            tags.length > 0,
          ),
      ),
    );
  }

  private async readShared(space: Keyspace, anchor: string, life: number): Promise<RawStamps> {
    const { link, sourceStamp } = this;
    const keys = [beside(anchor, 'stamp'), beside(anchor, `stamp:${space.name}`)];
    if (!link.isCluster) keys.push(beside(anchor, 'nothing'));
    const { next, seen } = link.primaries.lineageOf(anchor);
    const reply = await link.calls.run(SHARED_STAMPS, keys, [life, next, seen]);
    const origins = [link.primaries.replicationIdOf(anchor)];
    if (sourceStamp && !space.policy.servesStale) origins.push(sourceStamp());
    return new RawStamps((reply as string).split(' '), origins);
  }

  private async readOne(key: string, life: number): Promise<RawStamps> {
    const value = (await this.link.calls.run(STAMP, [key], [life])) as string;
    return new RawStamps([value], [this.link.primaries.replicationIdOf(key)]);
  }

  private keyOfTag(tag: string): string {
    return `${this.link.namespace}:#stamp:${tag}`;
  }
}

/** Stamps come before the replies that need them, which then use them without waiting a turn. */
interface Arriving {
  raw: Eventual<RawStamps>;
}

function arriving(raw: Promise<RawStamps>): Arriving {
  const stamps: Arriving = { raw };
  raw.then(
    (arrived) => (stamps.raw = arrived),
    () => undefined,
  );
  return stamps;
}

/** Whether an entry depends on more stamps than its namespace's and its definition's. */
export function hasOwnStamps({ id, tags }: EntryKey): boolean {
  return tags.length > 0 || withoutAudience(id) !== id;
}

/** Adds the key's own stamp. */
export function withMark(stamps: Stamps, mark: string): Stamps {
  const [invalidationId, expiryId] = mark.split('/');
  const fromInvalidation = stamps.fromInvalidation || isInvalidation(invalidationId);
  return { ...stamps, fromInvalidation, invalidationId, expiryId };
}

function isInvalidation(token: string | undefined): boolean {
  return token !== undefined && !token.startsWith('~');
}

const digests = new LRUCache<string, string>({
  max: 1000,
  memoMethod: (text) => hash('sha1', text, 'base64url').slice(0, 8),
});

function digest(parts: readonly (string | undefined)[]): string {
  return digests.memo(parts.join(' '));
}

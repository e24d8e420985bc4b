import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { keyOf, withoutAudience } from '../core/key.js';
import { stampsFrom } from '../core/stamps.js';
import type { EntryKey, Stamps } from '../core/store.js';
import type { ChangePart } from '../stores/forwarding-store.js';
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
  parameters: ['life', 'lineage'],
  body: `
  if nothing then redis.call('DEL', nothing) end
  return stamp(ofNamespace, life, lineage) .. ' ' .. stamp(ofDefinition, life)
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
export class RawStamps {
  private condensed: { readonly under: string; readonly stamps: Stamps } | undefined;

  /** @param replicationIds of the servers that they were read from */
  constructor(
    readonly values: readonly string[],
    readonly replicationIds: readonly string[],
    private readonly hasTags: boolean = false,
  ) {}

  /** For an entry on the server with this replication id. Most reads of a batch ask for the same. */
  under(replicationId: string): Stamps {
    if (this.condensed?.under === replicationId) return this.condensed.stamps;
    const halves = this.values.map((value) => value.split('/'));
    const invalidations = halves.map(([token]) => token);
    const stamps = stampsFrom(
      replicationId + digest([invalidations[0], ...this.replicationIds]),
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

  /** With a `life`, makes those that are missing, and has them all last that long. */
  read({ space, id, tags }: EntryKey, entryKey: string, life: number): Promise<RawStamps> {
    const { link } = this;
    const anchor = link.primaries.anchorNear(entryKey);
    const rawOf = (key: string) => (values: unknown) =>
      new RawStamps((values as string).split(' '), [link.primaries.replicationIdOf(key)]);
    const shared = link.share(`${anchor} ${space.name} ${life}`, () => {
      const keys = [beside(anchor, 'stamp'), beside(anchor, `stamp:${space.name}`)];
      if (!link.isCluster) keys.push(beside(anchor, 'nothing'));
      const source = !space.policy.servesStale && this.sourceStamp;
      return link
        .run(SHARED_STAMPS, keys, [life, link.primaries.lineageOf(anchor)])
        .then((values) =>
          rawOf(anchor)(source ? `${values as string} ~${digest([source()])}` : values),
        );
    });
    const plainId = withoutAudience(id);
    if (tags.length === 0 && plainId === id) return shared;

    const one = (key: string): Promise<RawStamps> =>
      link.share(`${key} ${life}`, () => link.run(STAMP, [key], [life]).then(rawOf(key)));
    const all = [shared];
    if (plainId !== id) all.push(one(beside(keyOf(space.prefix, plainId), 'mark')));
    for (const tag of tags) all.push(one(this.keyOfTag(tag)));
    return Promise.all(all).then(
      (raws) =>
        new RawStamps(
          raws.flatMap((raw) => raw.values),
          raws.flatMap((raw) => raw.replicationIds),
          tags.length > 0,
        ),
    );
  }

  /** To be called once the entry has been read too, so that the id is of the server that had it. */
  stampsOf(entryKey: string, raw: RawStamps, mark?: string | null): Stamps {
    const stamps = raw.under(this.link.primaries.replicationIdOf(entryKey));
    if (!mark) return stamps;
    const [invalidationId, expiryId] = mark.split('/');
    const fromInvalidation = stamps.fromInvalidation || isInvalidation(invalidationId);
    return { ...stamps, fromInvalidation, invalidationId, expiryId };
  }

  /** For a change of a tag, or of a whole definition or the namespace beside one anchor. */
  async replace({ kind, space, id, part }: ChangePart): Promise<void> {
    const key =
      id === undefined ? beside(part, space ? `stamp:${space.name}` : 'stamp') : this.keyOfTag(id);
    const life = space ? (space.policy.staleUntil ?? 0) : id === undefined ? LONGEST_STALE : 0;
    await this.link.run(RESTAMP, [key], [kind, life]);
  }

  private keyOfTag(tag: string): string {
    return `${this.link.namespace}:#stamp:${tag}`;
  }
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

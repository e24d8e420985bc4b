import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { keyOf, withoutAudience } from '../core/key.js';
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
  parameters: ['life'],
  body: `
  if nothing then redis.call('DEL', nothing) end
  return stamp(ofNamespace, life) .. ' ' .. stamp(ofDefinition, life)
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

/** Stamps as read: the replication ids that they were read under, and their values. */
export type RawStamps = string;

/**
 * The stamps in Redis. The namespace's and each definition's are kept beside every anchor, and an
 * entry uses those on its own shard. So they make no shard hot, and no shard depends on another.
 */
export class StampKeys {
  private readonly condensed: LRUCache<RawStamps, Stamps> = new LRUCache({
    max: 1000,
    memoMethod: condense,
  });

  constructor(private readonly link: Link) {}

  /** With a `life`, makes those that are missing, and has them all last that long. */
  read({ space, id, tags }: EntryKey, entryKey: string, life: number): Promise<RawStamps> {
    const { link } = this;
    const anchor = link.primaries.anchorNear(entryKey);
    const withId = (key: string) => (value: unknown) =>
      `${link.primaries.replicationIdOf(key)}=${value as string}`;
    const shared = link.share(`${anchor} ${space.name} ${life}`, () => {
      const keys = [beside(anchor, 'stamp'), beside(anchor, `stamp:${space.name}`)];
      if (!link.isCluster) keys.push(beside(anchor, 'nothing'));
      return link.run(SHARED_STAMPS, keys, [life]).then(withId(anchor));
    });
    const plainId = withoutAudience(id);
    if (tags.length === 0 && plainId === id) return shared;

    const one = (key: string): Promise<string> =>
      link.share(`${key} ${life}`, () => link.run(STAMP, [key], [life]).then(withId(key)));
    const all = [shared];
    if (plainId !== id) all.push(one(beside(keyOf(space.prefix, plainId), 'mark')));
    for (const tag of tags) all.push(one(this.keyOfTag(tag)));
    return Promise.all(all).then((values) => values.join(' '));
  }

  /** To be called once the entry has been read too, so that the id is of the server that had it. */
  stampsOf({ tags }: EntryKey, entryKey: string, raw: RawStamps, mark?: string | null): Stamps {
    const { origin, invalidations, expiries, fromInvalidation } = this.condensed.memo(raw);
    const [invalidationId, expiryId] = mark?.split('/') ?? [];
    return {
      origin: this.link.primaries.replicationIdOf(entryKey) + origin,
      invalidations,
      expiries,
      invalidationId,
      expiryId,
      // A tag is invalidated by deleting its stamp, which leaves no sign.
      fromInvalidation: fromInvalidation || tags.length > 0 || isInvalidation(invalidationId),
    };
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

/** The first stamp is the namespace's. */
function condense(raw: RawStamps): Stamps {
  const replicationIds = raw.match(/\w+=/g) ?? [];
  const stamps = raw.replaceAll(/\w+=/g, '').split(' ');
  const tokens = stamps.map((stamp) => stamp.split('/'));
  const invalidations = tokens.map(([token]) => token);
  return {
    origin: digest([invalidations[0], ...replicationIds]),
    invalidations: digest(invalidations),
    expiries: digest(tokens.map(([, token]) => token)),
    fromInvalidation: invalidations.some(isInvalidation),
  };
}

function isInvalidation(token: string | undefined): boolean {
  return token !== undefined && !token.startsWith('~');
}

function digest(parts: readonly (string | undefined)[]): string {
  return hash('sha1', parts.join(' '), 'base64url').slice(0, 12);
}

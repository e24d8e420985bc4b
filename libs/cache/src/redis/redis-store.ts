import { keyOf } from '../core/key.js';
import type {
  Change,
  Keyspace,
  Lifetime,
  Look,
  LookRequest,
  Notice,
  SaveOutcome,
  Store,
  StoredContent,
} from '../core/store.js';
import { coolDownAfter, JITTER } from '../core/timing.js';
import { Changes } from './changes.js';
import { isCluster } from './connection.js';
import { CONFIRM, LOOK, RELEASE, RENEW, SAVE } from './entry-scripts.js';
import { Link, type LinkOptions } from './link.js';
import { lookOf, type LookReply } from './look-reply.js';
import { Replicas } from './replicas.js';
import { beside } from './script.js';
import { END_TURN, TAKE_TURN } from './turn-scripts.js';

export class RedisStore implements Store {
  private readonly link: Link;
  private readonly changes: Changes;
  private readonly replicas: Replicas | undefined;

  constructor(options: LinkOptions) {
    const link = (this.link = new Link(options));
    this.changes = new Changes(link, options.namespace);
    this.replicas = isCluster(link.client) ? new Replicas(link, link.client) : undefined;
  }

  get available(): boolean {
    return this.link.available;
  }

  open(onNotice: (notice: Notice) => void): Promise<void> {
    this.changes.onNotice = onNotice;
    return this.link.open(onNotice);
  }

  close(): void {
    this.link.close();
  }

  look(space: Keyspace, id: string, request: LookRequest): Promise<Look> {
    return request.hot && this.replicas
      ? this.replicas.look(keyOf(space.prefix, id), () => this.lookAtEntry(space, id, request))
      : this.lookAtEntry(space, id, request);
  }

  confirm({ prefix, policy }: Keyspace, id: string, loadId: string): Promise<unknown> {
    const lastByte = loadId.length + 2; // Of the state, the load id and a space after each.
    const args = [Number(!policy.servesStale), loadId, lastByte] as const;
    return this.link.share(CONFIRM, keyOf(prefix, id), args, loadId);
  }

  async isLocked({ prefix }: Keyspace, id: string): Promise<boolean> {
    const { link } = this;
    return (await link.send(() => link.client.pttl(beside(keyOf(prefix, id), 'lock')))) >= 0;
  }

  async renew({ prefix }: Keyspace, id: string, loadId: string): Promise<void> {
    await this.link.run(RENEW, keyOf(prefix, id), [loadId]);
  }

  save(
    { prefix, policy }: Keyspace,
    id: string,
    { loadId, found, json }: StoredContent,
    { freshFor, livesFor }: Lifetime,
    buildMs: number,
  ): Promise<SaveOutcome> {
    const neverStale = Number(!policy.servesStale);
    const state = found ? 'f' : 'n';
    // A never-stale copy is dropped by the invalidation that makes a new load necessary.
    const hasCopies = Number(policy.near && policy.servesStale);
    return this.link.run(
      SAVE,
      keyOf(prefix, id),
      [neverStale, loadId, state, livesFor, freshFor, buildMs, hasCopies, prefix, id],
      json,
    ) as Promise<SaveOutcome>;
  }

  async release({ prefix }: Keyspace, id: string, loadId: string, failures: number): Promise<void> {
    const coolDown = failures > 0 ? coolDownAfter(failures) : 0;
    await this.link.run(RELEASE, keyOf(prefix, id), [loadId, failures, coolDown, prefix, id]);
  }

  index(space: Keyspace, id: string, tags: readonly string[]): Promise<void> {
    return this.changes.index(space, id, tags);
  }

  change(space: Keyspace, change: Change, ids: readonly string[] | undefined): Promise<void> {
    return ids ? this.changes.byId(space, change, ids) : this.changes.all(space, change);
  }

  invalidateTag(tag: string): Promise<void> {
    return this.changes.byTag(tag);
  }

  async takeTurn({ prefix, policy }: Keyspace, token: string): Promise<boolean> {
    return (await this.link.run(TAKE_TURN, `${prefix}#turns`, [token, policy.maxFleetLoads])) === 1;
  }

  async endTurn({ prefix, policy }: Keyspace, token: string): Promise<void> {
    await this.link.run(END_TURN, `${prefix}#turns`, [token, policy.maxFleetLoads, prefix]);
  }

  private lookAtEntry(space: Keyspace, id: string, request: LookRequest): Promise<Look> {
    const { prefix, policy } = space;
    const token = request.canLoad ? this.link.newToken() : '';
    const reply = this.link.run(LOOK, keyOf(prefix, id), [
      Number(!policy.servesStale),
      token,
      Number(request.waiting),
      Number(request.distrust),
      request.have ?? '',
      request.unreadable ?? '',
      // An entry from before `fresh` was shortened obeys the new setting.
      Math.ceil(policy.fresh * (1 + JITTER)),
      Math.round(request.lead.ms),
      Math.round(request.lead.builds * 100),
    ]);
    return (reply as Promise<LookReply>).then(lookOf, (error: unknown) => {
      // A look that timed out may still take the lock. This follows it on the same connection.
      if (token !== '') this.release(space, id, token, 0).catch(() => undefined);
      throw error;
    });
  }
}

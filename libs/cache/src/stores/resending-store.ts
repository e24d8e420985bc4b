import type { Clock } from '../core/clock.js';
import { scopesOf } from '../core/scopes.js';
import type {
  EntryKey,
  GetOptions,
  Held,
  LockReply,
  LockRequest,
  Reading,
  SaveOutcome,
  Store,
  StoredEntry,
  Verdict,
} from '../core/store.js';
import type { BackingStore, ChangePart } from './backing-store.js';

const KINDS = ['invalidated', 'expired'] as const;
const RESEND_EVERY = 250;
/** One more, and all of a definition's entries (or, for tags, all entries) are changed instead. */
const MOST_UNSENT = 1000;

/** The unsent changes of one kind and one part, to one definition or to tags, by their `id`. */
type Backlog = Map<string | undefined, ChangePart>;

/**
 * Sends each part of a change again until the store has taken it. Until then the store's word on
 * the entries that it covers is worthless, so a call about one of them delivers it first, or fails.
 */
export class ResendingStore implements Store {
  private readonly backlogs: Map<string, Backlog> = new Map();
  private readonly underWay: Map<ChangePart, Promise<void>> = new Map();
  private cancelResend: (() => void) | undefined;
  private isClosed: boolean = false;

  constructor(
    readonly backing: BackingStore,
    private readonly clock: Clock,
  ) {}

  get isBehind(): boolean {
    return this.backlogs.size > 0;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    this.cancelResend?.();
    await this.resendAll();
    await this.backing.close();
  }

  change(part: ChangePart): Promise<void> {
    const { replacement } = part;
    const send = (): Promise<void> => this.backing.change(part);
    const sending = replacement ? this.onceDelivered([replacement], send) : send();
    return sending.catch((error: unknown) => {
      // A value that came late could overwrite a newer one.
      this.keep(replacement ? { ...part, replacement: undefined } : part);
      throw error;
    });
  }

  get(key: EntryKey, options?: GetOptions): Promise<Reading> {
    return this.onceDelivered([{ key }], () => this.backing.get(key, options));
  }

  confirm(copies: readonly Held[]): Promise<Verdict[]> {
    return this.onceDelivered(copies, () => this.backing.confirm(copies));
  }

  save(key: EntryKey, entry: StoredEntry): Promise<SaveOutcome> {
    return this.onceDelivered([{ key }], () => this.backing.save(key, entry));
  }

  lock(key: EntryKey, request: LockRequest): Promise<LockReply> {
    return this.backing.lock(key, request);
  }

  renew(key: EntryKey, loadId: string): Promise<void> {
    return this.backing.renew(key, loadId);
  }

  release(key: EntryKey, loadId: string, failures: number): Promise<void> {
    return this.backing.release(key, loadId, failures);
  }

  /** It replaces its twin, since a resend of that which is under way may have left before this write. */
  private keep(part: ChangePart): void {
    const name = backlogName(part);
    const backlog: Backlog = this.backlogs.get(name) ?? new Map();
    this.backlogs.set(name, backlog.set(part.id, part));
    if (backlog.size > MOST_UNSENT) {
      this.backlogs.delete(name);
      for (const wider of this.backing.partsOf({ kind: part.kind, space: part.space }))
        this.keep(wider);
    }
    this.resendSoon();
  }

  private onceDelivered<Reply>(
    about: readonly { key: EntryKey }[],
    call: () => Promise<Reply>,
  ): Promise<Reply> {
    const unsent = this.isBehind ? about.flatMap(({ key }) => this.covering(key)) : undefined;
    if (!unsent?.length) return call();
    // Alone, a page's invalidation would let another process rebuild it from a row that is yet to go.
    if (this.backing.identity !== undefined) void this.resendAll();
    return Promise.all(unsent.map((part) => this.resend(part))).then(call);
  }

  private covering(key: EntryKey): ChangePart[] {
    return scopesOf(key).flatMap((scope) =>
      KINDS.flatMap((kind) => {
        const part = this.backing.partFor(scope, key);
        return this.backlogs.get(backlogName({ ...scope, kind, part }))?.get(scope.id) ?? [];
      }),
    );
  }

  private resendSoon(): void {
    if (this.isClosed || this.backlogs.size === 0) return;
    this.cancelResend ??= this.clock.after(RESEND_EVERY, () => {
      this.cancelResend = undefined;
      void this.resendAll();
      this.resendSoon();
    });
  }

  private async resendAll(): Promise<void> {
    const unsent = [...this.backlogs.values()].flatMap((backlog) => [...backlog.values()]);
    await Promise.allSettled(unsent.map((part) => this.resend(part)));
  }

  private resend(part: ChangePart): Promise<void> {
    const sending = this.underWay.get(part) ?? this.deliver(part);
    this.underWay.set(part, sending);
    return sending;
  }

  private async deliver(part: ChangePart): Promise<void> {
    await this.backing.change(part).finally(() => this.underWay.delete(part));
    const name = backlogName(part);
    const backlog = this.backlogs.get(name);
    if (backlog?.get(part.id) === part) backlog.delete(part.id);
    if (backlog?.size === 0) this.backlogs.delete(name);
  }
}

function backlogName({ kind, space, part }: ChangePart): string {
  return `${kind} ${space?.prefix} ${part}`;
}

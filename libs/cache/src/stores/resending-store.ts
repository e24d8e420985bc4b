import type { Clock } from '../core/clock.js';
import { withoutAudience } from '../core/key.js';
import type {
  Change,
  EntryKey,
  GetOptions,
  Held,
  Reading,
  SaveOutcome,
  StoredEntry,
  Verdict,
} from '../core/store.js';
import { ForwardingStore, type BackingStore, type ChangePart } from './forwarding-store.js';

const RESEND_EVERY = 250;
/** One more, and all of a definition's entries (or, for tags, all entries) are changed instead. */
const MOST_UNSENT = 1000;

/** The unsent changes of one kind and one part, to one definition or to tags, by their `id`. */
type Backlog = Map<string | undefined, ChangePart>;

/**
 * Sends each part of a change again until the store has taken it. Until then the store's word on
 * the entries that it covers is worthless, so a call about one of them delivers it first, or fails.
 */
export class ResendingStore extends ForwardingStore {
  private readonly backlogs: Map<string, Backlog> = new Map();
  private readonly underWay: Map<ChangePart, Promise<void>> = new Map();
  private cancelResend: (() => void) | undefined;
  private isClosed: boolean = false;

  constructor(
    store: BackingStore,
    private readonly clock: Clock,
  ) {
    super(store);
  }

  get isBehind(): boolean {
    return this.backlogs.size > 0;
  }

  override async close(): Promise<void> {
    this.isClosed = true;
    this.cancelResend?.();
    await this.resendAll();
    await this.store.close();
  }

  override change(part: ChangePart): Promise<void> {
    const { replacement } = part;
    const send = (): Promise<void> => this.store.change(part);
    const sending = replacement ? this.onceDelivered([replacement], send) : send();
    return sending.catch((error: unknown) => {
      // A value that came late could overwrite a newer one.
      this.keep(replacement ? { ...part, replacement: undefined } : part);
      throw error;
    });
  }

  override get(key: EntryKey, options?: GetOptions): Promise<Reading> {
    return this.onceDelivered([{ key }], () => this.store.get(key, options));
  }

  override confirm(copies: readonly Held[]): Promise<Verdict[]> {
    return this.onceDelivered(copies, () => this.store.confirm(copies));
  }

  override save(key: EntryKey, entry: StoredEntry): Promise<SaveOutcome> {
    return this.onceDelivered([{ key }], () => this.store.save(key, entry));
  }

  /** It replaces its twin, since a resend of that which is under way may have left before this write. */
  private keep(part: ChangePart): void {
    const name = backlogName(part);
    const backlog: Backlog = this.backlogs.get(name) ?? new Map();
    this.backlogs.set(name, backlog.set(part.id, part));
    if (backlog.size > MOST_UNSENT) {
      this.backlogs.delete(name);
      for (const wider of this.partsOf({ kind: part.kind, space: part.space })) this.keep(wider);
    }
    this.resendSoon();
  }

  private onceDelivered<Reply>(
    about: readonly { key: EntryKey }[],
    call: () => Promise<Reply>,
  ): Promise<Reply> {
    const unsent = this.isBehind ? about.flatMap(({ key }) => this.covering(key)) : undefined;
    if (!unsent?.length) return call();
    return Promise.all(unsent.map((part) => this.resend(part))).then(call);
  }

  private covering(key: EntryKey): ChangePart[] {
    const { space, id, tags } = key;
    const ofEntry = [undefined, id, withoutAudience(id)].flatMap((each): Change[] => [
      { kind: 'invalidated', space, id: each },
      { kind: 'expired', space, id: each },
    ]);
    const ofTags = [undefined, ...tags].map((tag): Change => ({ kind: 'invalidated', id: tag }));
    return [...ofEntry, ...ofTags].flatMap((change) => {
      const name = backlogName({ ...change, part: this.partFor(change, key) });
      return this.backlogs.get(name)?.get(change.id) ?? [];
    });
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
    await this.store.change(part).finally(() => this.underWay.delete(part));
    const name = backlogName(part);
    const backlog = this.backlogs.get(name);
    if (backlog?.get(part.id) === part) backlog.delete(part.id);
    if (backlog?.size === 0) this.backlogs.delete(name);
  }
}

function backlogName({ kind, space, part }: ChangePart): string {
  return `${kind} ${space?.prefix} ${part}`;
}

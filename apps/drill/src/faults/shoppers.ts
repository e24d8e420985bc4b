import { setTimeout as sleep } from 'node:timers/promises';
import { range } from 'd3-array';
import type { Actor } from '../harness/actors.js';
import { pick, type Random } from '../harness/pick.js';
import type { Pod } from '../harness/pod.js';
import type { Roster } from '../harness/roster.js';
import type { Stack } from '../harness/stack.js';
import { History } from '../history/history.js';
import { checkRead, Shop } from '../history/shop.js';

/** Several, since each has one write at a time, and that takes a second while two caches are live. */
export const LISTINGS = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'];
const READERS = 12;
/** An actor pauses for up to this long between its steps. */
const PAUSE_MS = { read: 100, write: 400 };
/** Another program's commit is promised to show this soon. */
const OUTSIDE_WRITE_MS = 1000;

/** A write that failed may commit after the next one. This keeps versions from going back then. */
const KEEP_NEWEST = `
  CREATE OR REPLACE FUNCTION keep_newest() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    NEW.price_cents := greatest(OLD.price_cents, NEW.price_cents);
    RETURN NEW;
  END $$;
  CREATE OR REPLACE TRIGGER keep_newest BEFORE UPDATE ON listings
    FOR EACH ROW WHEN (NEW.seller_id = 'drill') EXECUTE FUNCTION keep_newest()`;

/** Whether the faults so far account for a request's failure. `sentAt` is a `performance.now()`. */
export type Excuse = (error: NodeJS.ErrnoException, pod: Pod, sentAt: number) => boolean;

/**
 * Reads and writes that go on through faults. Prices are written through random pods, and stock by
 * another program. Each counts upwards, so that an outdated read shows in `history`.
 */
export class Shoppers {
  readonly history: History = new History();
  readonly counts = { reads: 0, writes: 0, excused: 0 };
  /** The failures that had no excuse. */
  readonly failures: unknown[] = [];
  private readonly shop: Shop;

  constructor(
    private readonly stack: Stack,
    private readonly roster: Roster,
    private readonly isExcused: Excuse,
  ) {
    this.shop = new Shop(stack);
  }

  /** Creates the listings through this pod, and resolves to those who will use them. */
  async open(pod: Pod): Promise<Actor[]> {
    await this.shop.open(pod, LISTINGS);
    await this.stack.sql.query(KEEP_NEWEST);
    return [
      ...LISTINGS.map((id) => (random: Random) => this.writePrice(id, random)),
      ...LISTINGS.map((id) => () => this.writeStockFromOutside(id)),
      ...range(READERS).map(() => (random: Random) => this.read(random)),
    ];
  }

  private async read(random: Random): Promise<void> {
    await this.throughSomePod(random, async (pod) => {
      const id = pick(LISTINGS, random);
      await checkRead(this.history, id, () => this.shop.read(pod, id));
      this.counts.reads++;
    });
    await sleep(random() * PAUSE_MS.read);
  }

  private async writePrice(id: string, random: Random): Promise<void> {
    await this.throughSomePod(random, async (pod) => {
      const write = this.history.beginWrite(`${id}.priceCents`);
      await this.shop.write(pod, id, { priceCents: write.version });
      write.acknowledge();
      this.counts.writes++;
    });
    await sleep(random() * PAUSE_MS.write);
  }

  private async writeStockFromOutside(id: string): Promise<void> {
    const write = this.history.beginWrite(`${id}.stock`);
    const isCommitted = await this.stack.sql
      .query('UPDATE listings SET stock = $1 WHERE id = $2', [write.version, id])
      .then(
        () => true,
        () => false,
      );
    await sleep(OUTSIDE_WRITE_MS);
    if (!isCommitted) return;
    write.acknowledge();
    this.counts.writes++;
  }

  private async throughSomePod(random: Random, send: (pod: Pod) => Promise<void>): Promise<void> {
    if (this.roster.serving.length === 0) return;
    const pod = pick(this.roster.serving, random);
    const sentAt = performance.now();
    await send(pod).catch((error: NodeJS.ErrnoException) => {
      if (this.isExcused(error, pod, sentAt)) this.counts.excused++;
      else this.failures.push(error);
    });
  }
}

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from '#local-stack';
import type { StampedeCache } from '../stampede-cache.js';
import { defineCache } from '../core/definition.js';
import { createCache } from '../create-cache.js';
import { times } from './fleet.js';

const ROWS = 12;
const PODS = 3;
const READERS_PER_POD = 3;

const strict = defineCache<number, number>({
  name: 'row',
  key: (row) => [row],
  fresh: '10m',
  near: false,
});

/** Three caches, with real clocks and default timeouts, that read and write a dozen strict rows. */
export class Traffic {
  readonly namespace = `t${randomUUID().slice(0, 8)}`;
  readonly keys = times(ROWS, (row) => `${this.namespace}:row:v1:${row}`);
  readonly caches: StampedeCache[];
  /** Reads that failed, or gave an older version than was acknowledged before they began. */
  readonly wrongReads: string[] = [];
  private readonly versions = times(ROWS, () => 0);
  private acknowledged = times(ROWS, () => 0);
  private reads = 0;
  private writes = 0;
  private loads = 0;
  private loops: Promise<void>[] = [];
  private flowing = false;

  constructor(redis: string) {
    this.caches = times(PODS, () => createCache({ redis, namespace: this.namespace }));
  }

  async start() {
    await Promise.all(this.caches.map((cache) => cache.open()));
    await this.resume();
  }

  async resume() {
    this.flowing = true;
    this.loops = this.caches.flatMap((cache, pod) => [
      // Each row has one writer.
      this.repeat(10, (turn) => this.write(cache, (turn * PODS + pod) % ROWS)),
      ...times(READERS_PER_POD, (reader) =>
        this.repeat(2, (turn) => this.read(cache, (turn + reader * 5) % ROWS)),
      ),
    ]);
    await this.flow();
  }

  /** Resolves after some hundreds more reads and, unless told otherwise, some dozens of writes. */
  async flow({ reads = 300, writes = 3 * ROWS } = {}) {
    const goal = { reads: this.reads + reads, writes: this.writes + writes };
    await waitUntil(
      () => this.reads >= goal.reads && this.writes >= goal.writes,
      'traffic to flow',
    );
  }

  /** From now on, holds reads only to the writes that are still to be acknowledged. */
  forgive() {
    this.acknowledged = times(ROWS, () => 0);
    const failed = this.wrongReads.filter((read) => read.includes('failed'));
    this.wrongReads.splice(0, Infinity, ...failed);
  }

  /** Ends the traffic, and waits until a write to every row costs the whole fleet one load each. */
  async untilCachingWorks() {
    await this.stop();
    await waitUntil(async () => {
      const before = this.loads;
      for (let row = 0; row < ROWS; row++) {
        await this.write(this.caches[row % PODS]!, row);
        for (const cache of this.caches) await this.read(cache, row);
      }
      return this.loads - before === ROWS;
    }, 'one load for each write');
  }

  async close() {
    await this.stop();
    await Promise.all(this.caches.map((cache) => cache.close()));
  }

  private async stop() {
    this.flowing = false;
    await Promise.all(this.loops);
  }

  private async repeat(pauseMs: number, step: (turn: number) => Promise<void>) {
    for (let turn = 0; this.flowing; turn++) {
      await step(turn);
      await sleep(pauseMs);
    }
  }

  /** A write is acknowledged once its invalidation has succeeded, as an outbox would see to. */
  private async write(cache: StampedeCache, row: number) {
    const version = ++this.versions[row]!;
    const invalidate = () =>
      cache.invalidate(strict, row).then(
        () => true,
        () => false,
      );
    await waitUntil(invalidate, 'an invalidation to succeed');
    this.acknowledged[row] = version;
    this.writes++;
  }

  private async read(cache: StampedeCache, row: number) {
    const { acknowledged } = this;
    const least = acknowledged[row]!;
    try {
      const version = await cache.getOrLoad(strict, row, () => this.load(row));
      if (version >= least || acknowledged !== this.acknowledged) return;
      this.wrongReads.push(`row ${row} gave ${version} after ${least}`);
    } catch (error) {
      this.wrongReads.push(`row ${row} failed: ${String(error)}`);
    } finally {
      this.reads++;
    }
  }

  /** Slow enough for writes to overtake it. */
  private async load(row: number) {
    const version = this.versions[row]!;
    this.loads++;
    await sleep(3);
    return version;
  }
}

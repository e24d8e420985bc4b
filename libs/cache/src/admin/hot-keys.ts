import type { Clock } from '../core/clock.js';

export interface HotKey {
  /** The entry's key without its definition's prefix. */
  readonly id: string;
  /** In this process, estimated from a sample. */
  readonly readsPerSecond: number;
}

/** On average one read in this many is looked at. The rest cost a decrement. */
const SAMPLE_GAP = 8;
/** Any key with more than one sample in this many is found, however many keys there are. */
const COUNTERS = 64;
const WINDOW = 1000;
const REPORTED = 10;
/** Reads a second, in one process, from which a key counts as hot. */
const HOT_FROM = 100;

/** Finds a definition's most read keys in fixed memory, by the Misra-Gries count. */
export class HotKeys {
  private readonly samples: Map<string, number> = new Map();
  private untilSample: number = 0;
  private windowStart: number;
  private lastWindow: HotKey[] = [];

  constructor(
    private readonly clock: Clock,
    private readonly random: () => number,
  ) {
    this.windowStart = clock.now();
  }

  record(id: string): void {
    if (--this.untilSample < 0) this.sample(id);
  }

  /** The most read keys of the last full second, hottest first. */
  get hottest(): readonly HotKey[] {
    this.closeWindowIfDue();
    return this.lastWindow;
  }

  isHot(id: string): boolean {
    return this.hottest.some((key) => key.id === id && key.readsPerSecond >= HOT_FROM);
  }

  private sample(id: string): void {
    // A random gap, so that keys which are read in rotation cannot hide behind each other.
    this.untilSample = Math.floor(this.random() * (2 * SAMPLE_GAP - 1));
    this.closeWindowIfDue();
    const { samples } = this;
    if (samples.has(id) || samples.size < COUNTERS) {
      samples.set(id, (samples.get(id) ?? 0) + 1);
      return;
    }
    for (const [other, count] of samples) {
      if (count > 1) samples.set(other, count - 1);
      else samples.delete(other);
    }
  }

  private closeWindowIfDue(): void {
    const elapsed = this.clock.now() - this.windowStart;
    if (elapsed < WINDOW) return;
    const perSecond = (count: number): number => Math.round((count * SAMPLE_GAP * 1000) / elapsed);
    this.lastWindow = [...this.samples]
      .map(([id, count]) => ({ id, readsPerSecond: perSecond(count) }))
      .filter(({ readsPerSecond }) => readsPerSecond > 0)
      .sort((a, b) => b.readsPerSecond - a.readsPerSecond)
      .slice(0, REPORTED);
    this.samples.clear();
    this.windowStart += elapsed;
  }
}

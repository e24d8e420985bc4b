import { max, sort } from 'd3-array';

/** One rebuild's aggregate in Postgres. Times are milliseconds. */
export interface Aggregate {
  /** Each window has a cache key of its own. */
  readonly windowHours: number;
  readonly start: number;
  readonly end: number;
}

function areIdentical(one: Aggregate, other: Aggregate): boolean {
  return one.windowHours === other.windowHours;
}

/** The most identical runs that were under way together at that time. */
export function identicalAt(aggregates: readonly Aggregate[], time: number): number {
  const running = aggregates.filter(({ start, end }) => start <= time && time < end);
  return max(running, (one) => running.filter((other) => areIdentical(one, other)).length) ?? 0;
}

export function peakOfIdentical(aggregates: readonly Aggregate[]): number {
  return max(aggregates, ({ start }) => identicalAt(aggregates, start)) ?? 0;
}

/** The runs that began during an identical one, or less than `gapMs` after it. */
export function repeats(aggregates: readonly Aggregate[], gapMs: number): Aggregate[] {
  return sort(aggregates, ({ start }) => start).filter((run, index, inOrder) =>
    inOrder.slice(0, index).some((past) => areIdentical(past, run) && run.start < past.end + gapMs),
  );
}

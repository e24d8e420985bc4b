import { median, sort } from 'd3-array';
import type { Figure, Target } from '../figures/figure.js';
import { OURS } from './names.js';

export type { Target };

/** The figures of one turn, by the heading of their column. */
export type Sample = Readonly<Record<string, number>>;

/** Each contender's samples, in the order of the rounds. */
export type Series = Record<string, Sample[]>;

/** What a row gives: its samples, and the figures that are worked out from them. */
export interface Measurement {
  readonly series: Series;
  readonly ratios: readonly Figure[];
}

export function medianOf(samples: readonly Sample[], column: string): number {
  return median(samples, (sample) => sample[column]) ?? Number.NaN;
}

/** The median over the rounds of one contender's figure divided by another's. */
export function ratio(
  series: Series,
  column: string,
  [above, below]: readonly [string, string],
  target: Target = {},
): Figure {
  const perRound = series[above]!.map(
    (sample, round) => sample[column]! / series[below]![round]![column]!,
  );
  const value = median(perRound) ?? Number.NaN;
  return { label: `${column}, ${above} ÷ ${below}`, value, ...target };
}

/** How many times our `cost` each of `peers` has, the cheapest first. The target is for that one. */
export function leadOverPeers(
  series: Series,
  cost: string,
  peers: readonly string[],
  target?: Target,
): Figure[] {
  const leads = peers.map((peer) => ratio(series, cost, [peer, OURS]));
  return sort(leads, ({ value }) => value).map((lead, rank) =>
    rank === 0 ? { ...lead, ...target } : lead,
  );
}

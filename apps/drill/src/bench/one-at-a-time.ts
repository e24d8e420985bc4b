import { median } from 'd3-array';
import type { Bench, Turn } from './bench.js';
import { type Measurement, medianOf } from './findings.js';
import { millisecondsOf, repeatFor } from './timing.js';

const TIME = 'median ms';
/** A row has many of these. */
const SHARE_OF_A_TURN = 0.2;

/** Times `work` by itself, each time after an untimed `prepare`. */
export function timed(work: () => Promise<unknown>, prepare?: () => Promise<unknown>): Turn {
  return async (seconds) => {
    const times = await repeatFor(seconds * SHARE_OF_A_TURN, async () => {
      await prepare?.();
      return millisecondsOf(work);
    });
    return { [TIME]: median(times)! };
  };
}

/** Gives one figure for each of these `timed` turns. */
export async function timeEach(bench: Bench, turns: Record<string, Turn>): Promise<Measurement> {
  const series = await bench.alternate(turns);
  const ratios = Object.entries(series).map(([name, samples]) => ({
    label: `${name}, ms`,
    value: medianOf(samples, TIME),
  }));
  return { series, ratios };
}

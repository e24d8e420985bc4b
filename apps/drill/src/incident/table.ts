import { formatNumber } from '../figures/figure.js';
import { summarise } from '../harness/traffic-summary.js';
import { peakOfIdentical } from './aggregates.js';
import type { Episode } from './episode.js';
import { STAGES } from './stages.js';

export const COLUMNS = [
  'Stage',
  'Event',
  'Rebuilds',
  'Peak identical',
  'p50 ms',
  'p99 ms',
  'Waited',
  'Errors',
];
/** The columns after these hold numbers. */
export const TEXT_COLUMNS = 2;

export function rowOf({ stage, event, samples, aggregates }: Episode): string[] {
  const { p50Ms, p99Ms, waited, errors } = summarise(samples);
  const inPostgres = [aggregates.length, peakOfIdentical(aggregates)];
  return [
    STAGES[stage].title,
    event,
    ...[...inPostgres, p50Ms, p99Ms, waited, errors].map(formatNumber),
  ];
}

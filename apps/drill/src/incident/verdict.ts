import { Findings } from '../figures/findings.js';
import { summarise } from '../harness/traffic-summary.js';
import { repeats } from './aggregates.js';
import type { Episode } from './episode.js';
import { HOME_WINDOW_HOURS } from './stages.js';

const P99_LIMIT_MS = 120;

/** The cache rebuilds at half of an entry's fresh time at the earliest, and jitter takes a tenth. */
const EARLIEST_REBUILD = 0.45;

/** Holds the shipped service to its promises. The other stages are there to break them. */
export function judge(episodes: readonly Episode[], freshMs: number): Findings {
  const findings = new Findings();
  for (const { stage, event, samples, aggregates } of episodes) {
    if (stage !== 'shipped') continue;
    const { errors, waited, p99Ms } = summarise(samples);
    const ofHome = aggregates.filter(({ windowHours }) => windowHours === HOME_WINDOW_HOURS);
    findings.exactly(`${event}: failed requests`, errors, 0);
    findings.exactly(`${event}: requests that waited for a rebuild`, waited, 0);
    findings.atMost(`${event}: p99, ms`, p99Ms, P99_LIMIT_MS, 'timed');
    findings.atLeast(`${event}: rebuilds of the home page`, ofHome.length, 1);
    const surplus =
      event === 'natural expiries'
        ? repeats(aggregates, freshMs * EARLIEST_REBUILD).length
        : Math.max(0, aggregates.length - 1);
    findings.exactly(`${event}: aggregates with no cause`, surplus, 0);
  }
  return findings;
}

export function describeVerdict(findings: Findings): string {
  if (findings.figures.length === 0) return 'No verdict: the shipped service did not run.';
  const broken = findings.broken();
  return broken.length > 0
    ? `The service broke a promise. ${broken.join('; ')}.`
    : `The service kept its promises: one rebuild for each event, no request that failed or waited, and a p99 within ${P99_LIMIT_MS} ms.`;
}

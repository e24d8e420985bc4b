import type { Findings } from '../figures/findings.js';
import type { Audit } from '../harness/roster.js';
import type { History } from './history.js';

export const READS = 'Reads';
export const WRONG_READS = 'Outdated reads';

/** Those who read and wrote listings, and checked each read. */
export interface Witnesses {
  readonly history: History;
  readonly counts: { readonly reads: number; readonly writes: number };
  /** Why requests failed that no fault excuses. */
  readonly failures: readonly unknown[];
}

/** Silence, from the readers or from the pods' auditors, counts only if they made a check. */
export function judgeHistory(
  findings: Findings,
  { history, counts, failures }: Witnesses,
  audit: Audit,
): void {
  findings.atLeast(READS, counts.reads, 1);
  findings.atLeast('Writes', counts.writes, 1);
  findings.exactly(WRONG_READS, history.violations, 0);
  findings.none('Failed requests', failures);
  findings.atLeast("Auditor's checks", audit.checks, 1);
  findings.exactly("Auditor's mismatches", audit.mismatches, 0);
  findings.failures.push(
    ...history.examples.map(
      ({ register, got, oldestAllowed, newestAllowed }) =>
        `A read of ${register} got version ${got}, outside ${oldestAllowed} to ${newestAllowed}`,
    ),
    ...failures.slice(0, 1).map((reason) => `The first request failed with: ${String(reason)}`),
  );
}

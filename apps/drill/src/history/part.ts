import type { Roster } from '../harness/roster.js';
import type { History } from './history.js';

export const PODS = 3;

/** What one part of the drill found. */
export interface Findings {
  readonly figures: Readonly<Record<string, number | string>>;
  /** The promises that the service broke. */
  readonly breaches: readonly string[];
}

/** One breach for all the requests that failed, if any did. */
export function describeFailures(what: string, reasons: readonly unknown[]): string[] {
  if (reasons.length === 0) return [];
  return [`${reasons.length} ${what} failed, the first with: ${String(reasons[0])}`];
}

export function describeViolations({ examples }: History): string[] {
  return examples.map(
    ({ register, got, oldestAllowed, newestAllowed }) =>
      `a read of ${register} got version ${got}, outside ${oldestAllowed} to ${newestAllowed}`,
  );
}

/** Adds what the pods' auditors saw. Their silence counts only if they made a check. */
export async function withAudit(roster: Roster, found: Findings): Promise<Findings> {
  const { checks, mismatches } = await roster.audit();
  return {
    figures: { ...found.figures, "Auditor's checks": checks, "Auditor's mismatches": mismatches },
    breaches: [
      ...found.breaches,
      ...(checks === 0 ? ['the auditor made no check'] : []),
      ...(mismatches > 0 ? [`the auditor found ${mismatches} mismatches`] : []),
    ],
  };
}

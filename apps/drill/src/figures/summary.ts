import { type Figure, formatValue, isMissed } from './figure.js';
import type { Findings } from './findings.js';

/** How the page of figures tells of a drill, in one line. */
export interface Summary {
  readonly story: string;
  /** The labels of the one or two figures that decide it. */
  readonly shows: readonly [string, string?];
}

export const SUMMARY_COLUMNS = ['Name', 'What happens', 'Result', '', 'Promises'];

/** The line's cells after the name. A drill that stopped early may lack the figures. */
export function summaryLine({ story, shows }: Summary, findings: Findings): string[] {
  const { figures, failures } = findings;
  const describe = (figure: Figure): string => `${figure.label}: ${formatValue(figure)}`;
  const shown = [0, 1].map((at) => figures.find(({ label }) => label === shows[at]));
  const otherMiss = figures.find((figure) => isMissed(figure) && !shown.includes(figure));
  const isBroken = failures.length > 0 || figures.some(isMissed);
  const verdict = isBroken ? `**Broken.** ${otherMiss ? describe(otherMiss) : ''}` : 'Held';
  return [story, ...shown.map((figure) => (figure ? describe(figure) : '')), verdict];
}

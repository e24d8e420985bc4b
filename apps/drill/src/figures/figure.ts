import { markdownTable } from 'markdown-table';

export interface Target {
  readonly atLeast?: number;
  readonly atMost?: number;
  /** How far past `atMost` a time may go, because the machine was seen to add that much. */
  readonly allowance?: number;
}

/** What every benchmark and drill reports. One without a target only informs. */
export interface Figure extends Target {
  readonly label: string;
  readonly value: number;
}

function hasTarget({ atLeast, atMost }: Target): boolean {
  return atLeast !== undefined || atMost !== undefined;
}

/** A value of NaN, from something that could not be measured, misses any target. */
export function isMissed(figure: Figure): boolean {
  const { value, atLeast = -Infinity, atMost = Infinity, allowance = 0 } = figure;
  return hasTarget(figure) && !(value >= atLeast && value <= atMost + allowance);
}

/** Three significant digits, except that a count is exact. */
export function formatNumber(value: number): string {
  return value.toLocaleString(
    'en-US',
    Number.isInteger(value) ? {} : { maximumSignificantDigits: 3 },
  );
}

/** In Markdown, and bold if it misses its target. */
function formatValue(figure: Figure): string {
  return isMissed(figure) ? `**${formatNumber(figure.value)}**` : formatNumber(figure.value);
}

export function formatTarget({ atLeast, atMost, allowance }: Target): string {
  if (atLeast === atMost) return `${atLeast ?? ''}`;
  return [
    atLeast !== undefined && `≥ ${atLeast}`,
    atMost !== undefined && `≤ ${atMost}`,
    allowance !== undefined && `+ ${formatNumber(allowance)} for the machine`,
  ]
    .filter(Boolean)
    .join(' ');
}

export function tabulate(figures: readonly Figure[]): string {
  const lines = figures.map((figure) => [figure.label, formatValue(figure), formatTarget(figure)]);
  return markdownTable([['Figure', 'Measured', 'Target'], ...lines], { align: ['l', 'r', 'r'] });
}

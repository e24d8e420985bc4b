import { markdownTable } from 'markdown-table';

export interface Target {
  readonly atLeast?: number;
  readonly atMost?: number;
  /** A higher figure to strive for. Falling short of it is no miss. */
  readonly aim?: number;
  /** How far past `atMost` a time may go, because the machine was seen to add that much. */
  readonly allowance?: number;
}

/** What every benchmark and drill reports. One without a target only informs. */
export interface Figure extends Target {
  readonly label: string;
  readonly value: number;
}

export function hasTarget({ atLeast, atMost }: Target): boolean {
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
export function formatValue(figure: Figure): string {
  return isMissed(figure) ? `**${formatNumber(figure.value)}**` : formatNumber(figure.value);
}

export function formatTarget({ atLeast, atMost, aim, allowance }: Target): string {
  if (atLeast === atMost) return `${atLeast ?? ''}`;
  return [
    atLeast !== undefined && `≥ ${atLeast}`,
    atMost !== undefined && `≤ ${atMost}`,
    allowance !== undefined && `+ ${formatNumber(allowance)} for the machine`,
    aim !== undefined && `(aim ${aim})`,
  ]
    .filter(Boolean)
    .join(' ');
}

export const FIGURE_COLUMNS = ['Figure', 'Measured', 'Target'];

export function cellsOf(figure: Figure): string[] {
  return [figure.label, formatValue(figure), formatTarget(figure)];
}

export function tabulate(figures: readonly Figure[]): string {
  return markdownTable([FIGURE_COLUMNS, ...figures.map(cellsOf)], { align: ['l', 'r', 'r'] });
}

import { markdownTable } from 'markdown-table';
import { formatNumber, tabulate } from '../figures/figure.js';
import { type Measurement, medianOf } from './findings.js';

/** Each contender's medians, and then the ratios. */
export function describeMeasurement({ series, ratios }: Measurement): string {
  const columns = Object.keys(Object.values(series)[0]![0]!);
  const lines = Object.entries(series).map(([contender, samples]) => [
    contender,
    ...columns.map((column) => formatNumber(medianOf(samples, column))),
  ]);
  const align = ['l', ...columns.map(() => 'r')];
  return `${markdownTable([['', ...columns], ...lines], { align })}\n\n${tabulate(ratios)}\n`;
}

import { markdownTable } from 'markdown-table';
import {
  cellsOf,
  FIGURE_COLUMNS,
  formatNumber,
  formatTarget,
  formatValue,
  hasTarget,
  tabulate,
} from '../figures/figure.js';
import { type Measurement, medianOf, type Ratio, type Series } from './findings.js';
import { OURS } from './names.js';

/** How a table of the page shows a row, in lines that lack the row's name. */
export interface Layout {
  readonly columns: readonly string[];
  lines(title: string, measurement: Measurement): string[][];
}

/** A line for each figure. */
export const LIST: Layout = {
  columns: ['Row', ...FIGURE_COLUMNS],
  lines: (_title, { ratios }) => ratios.map(cellsOf),
};

/** A line for the lead over the best peer, and for each figure that has a target. */
export const RACE: Layout = {
  columns: ['Row', 'Work', 'Ours', 'A second', 'Against', 'Theirs', 'Ratio', 'Target'],
  lines(title, { series, ratios }) {
    const deciding = ratios.filter(
      (each) => hasTarget(each) || ('between' in each && each.isToBestPeer),
    );
    const shown = deciding.length > 0 ? deciding : ratios.slice(0, 1);
    if (shown.length === 0) return [[title, ...costAndRate(series, OURS), '', '', '', '']];
    return shown.map((figure, at) => {
      const work = at === 0 ? title : 'the same';
      const target = formatTarget(figure);
      if (!('between' in figure)) {
        return [`${work}: ${figure.label}`, formatValue(figure), '', '', '', '', target];
      }
      const { column } = figure;
      const [ours, theirs] = sidesOf(figure);
      const isOtherMeasure = at > 0 && column !== (shown[0] as Partial<Ratio>).column;
      return [
        isOtherMeasure ? `${work}, in ${column}` : work,
        ...costAndRate(series, ours, column),
        theirs,
        costAndRate(series, theirs, column)[0],
        formatValue(figure),
        target,
      ];
    });
  },
};

/** Where both sides are ours, the one on trial is the one that the target wants to be cheap. */
function sidesOf({ between: [above, below], atMost }: Ratio): [ours: string, theirs: string] {
  const isAbove = above === OURS || (below !== OURS && atMost !== undefined);
  return isAbove ? [above, below] : [below, above];
}

/** A contender's median with its unit, by default of its first column, and its rate if it has one. */
function costAndRate(series: Series, contender: string, column?: string): [string, string] {
  const samples = series[contender] ?? Object.values(series)[0]!;
  const columns = Object.keys(samples[0]!);
  const cost = column ?? columns[0]!;
  const rate = columns.find((each) => each.endsWith(' a second'));
  const unit = cost.split(/[ ,]/).find((word) => word === 'µs' || word === 'ms') ?? '';
  return [
    `${formatNumber(medianOf(samples, cost))} ${unit}`.trim(),
    rate === undefined ? '' : formatNumber(medianOf(samples, rate)),
  ];
}

/** All of a row, for the terminal. */
export function describeMeasurement({ series, ratios }: Measurement): string {
  const columns = Object.keys(Object.values(series)[0]![0]!);
  const lines = Object.entries(series).map(([contender, samples]) => [
    contender,
    ...columns.map((column) => formatNumber(medianOf(samples, column))),
  ]);
  const align = ['l', ...columns.map(() => 'r')];
  return `${markdownTable([['', ...columns], ...lines], { align })}\n\n${tabulate(ratios)}\n`;
}

import { BadFileError, quote } from './faults.js';
import type { Header, Row } from './layout.js';

// MySQL, and Postgres's COPY without CSV, write tabs between cells, no quotes, and these escapes.
const ESCAPES: Record<string, string> = {
  n: '\n',
  r: '\r',
  t: '\t',
  b: '\b',
  f: '\f',
  v: '\v',
  0: '\0',
  Z: '\x1a',
};
const MAY_BE_ESCAPE = /\\([nrtbfv0Z\\]|$)/;

/**
 * Gives a function that unescapes each record. MySQL's INTO OUTFILE puts a backslash before a real
 * tab or line break, so it gives nothing for a record that goes on in the next line.
 */
export function escapedRecords(): (record: readonly string[]) => string[] | undefined {
  let cells = [''];
  return (record) => {
    for (const [token, escaped] of record.join('\t').matchAll(/\\N|\\(.?)|\t|[^\\\t]+/gs)) {
      if (token === '\t') cells.push('');
      else if (escaped === undefined) cells[cells.length - 1] += token;
      else cells[cells.length - 1] += ESCAPES[escaped] ?? (escaped || '\n');
      if (escaped === '') return undefined;
    }
    const whole = cells;
    cells = [''];
    return whole;
  };
}

/** Refuses the file, and not just the row, since the answer decides how all rows are read. */
export function assertNoEscapes({ line, cells }: Row, { sources, names }: Header): void {
  for (const { indexes } of sources) {
    const index = indexes.find((at) => MAY_BE_ESCAPE.test(cells[at] ?? ''));
    if (index === undefined) continue;
    const cause =
      `${quote(cells[index]!)} has a backslash that may be an escape. To keep it as it is, add ` +
      "--backslashes text. If MySQL or Postgres's COPY wrote the file, add --backslashes escape";
    throw new BadFileError({ line, column: names[index], cause });
  }
}

import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { stringify } from 'csv-stringify';
import { quote } from './faults.js';
import type { Header } from './header.js';
import type { RefusedRow } from './items.js';

/** They come first, where a row with too many cells cannot move them. */
export const REJECT_COLUMNS = ['rejected_line', 'rejected_because'];

// A spreadsheet may split on another delimiter than ours, so a cell can start after any of them.
const CELL_START = String.raw`(?<=^|[,;|\t\r\n])`;
const FORMULA = String.raw`(?=[ "']*[-=+@－＝＋＠])`;
const UNGUARDED = new RegExp(CELL_START + FORMULA, 'g');
const GUARDED = new RegExp(`${CELL_START}'${FORMULA}`, 'g');

/** Takes away exactly the apostrophes that `writeRejects` put before what could be a formula. */
export function unguard(cell: string): string {
  return cell.replace(GUARDED, '');
}

/** Writes UTF-8 CSV that the same options import again, whatever the form of the first file. */
export async function writeRejects(
  path: string,
  { names, isRejects }: Header,
  batches: AsyncIterable<RefusedRow[]>,
): Promise<void> {
  const own = (cells: string[]): string[] =>
    cells.filter((_, at) => !isRejects || !REJECT_COLUMNS.includes(names[at] ?? ''));

  async function* records(): AsyncGenerator<string[]> {
    yield [...REJECT_COLUMNS, ...own(names)];
    for await (const rows of batches) {
      for (const { line, cells, faults } of rows) {
        const causes = faults.map(({ column, cause }) =>
          column === undefined ? cause : `column ${quote(column)}: ${cause}`,
        );
        yield [String(line), causes.join('\n'), ...own(cells)];
      }
    }
  }
  const cast = { string: (cell: string) => cell.replace(UNGUARDED, "'") };
  await pipeline(records, stringify({ bom: true, quoted: true, cast }), createWriteStream(path));
}

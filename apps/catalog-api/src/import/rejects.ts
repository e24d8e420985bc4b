import { createWriteStream, statSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { stringify } from 'csv-stringify';
import { quote } from './faults.js';
import { guard } from './formulas.js';
import { type Header, REJECT_COLUMNS } from './layout.js';
import type { RefusedRow } from './items.js';

/** Any file with contents may be the one that is being imported: a pipe does not tell its source. */
export function assertNothingToLose(path: string): void {
  if (!statSync(path, { throwIfNoEntry: false })?.size) return;
  throw new Error(
    `The rejects would overwrite ${path}. Give --rejects another name, or remove that file.`,
  );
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
  const cast = { string: guard };
  await pipeline(records, stringify({ bom: true, quoted: true, cast }), createWriteStream(path));
}

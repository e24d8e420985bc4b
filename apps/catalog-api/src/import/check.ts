import { assertNoEscapes } from './backslashes.js';
import type { RowFilter } from './filters.js';
import { type Header, type Row, widthOf } from './layout.js';
import { type AcceptedRow, ItemReader, type RefusedRow } from './items.js';
import type { Mapping } from './mapping.js';
import { shapeTest } from './shape.js';

export interface Checked {
  accepted: AcceptedRow[];
  refused: RefusedRow[];
}

/** Drops, accepts or refuses each row, by what can be told from that row alone. */
export async function* checkRows(
  batches: AsyncIterable<Row[]>,
  header: Header,
  mapping: Mapping,
  filter: RowFilter,
): AsyncGenerator<Checked> {
  const misfitOf = shapeTest(header);
  const reader = new ItemReader(mapping, header);
  const mayBeEscaped =
    header.delimiter === '\t' && !header.isRejects && !mapping.options.backslashes;
  const width = widthOf(header);

  function check(row: Row): AcceptedRow | RefusedRow | undefined {
    if (mayBeEscaped) assertNoEscapes(row, header);
    // A filter would look at the wrong cell of a row that does not fit.
    const misfit = misfitOf(row);
    if (misfit) return { ...row, faults: [misfit] };
    // Trailing delimiters follow the header's, so that the row fits among the rejects too.
    row.cells.length = header.names.length;
    row.cells.fill('', width);
    return filter.keeps(row) ? reader.read(row) : undefined;
  }

  for await (const rows of batches) {
    const checked: Checked = { accepted: [], refused: [] };
    for (const row of rows) {
      const outcome = check(row);
      if (!outcome) continue;
      if ('item' in outcome) checked.accepted.push(outcome);
      else checked.refused.push(outcome);
    }
    yield checked;
  }
}

import { BadFileError, type Fault, quote } from './faults.js';
import { type Header, type Row, widthOf } from './layout.js';

/**
 * Gives a function that finds a row with too many or too few cells.
 *
 * A trailing delimiter must be on every row or on none. On one row alone, it is more likely an
 * empty last cell that an unquoted delimiter has pushed along.
 */
export function shapeTest(header: Header): (row: Row) => Fault | undefined {
  const width = widthOf(header);
  const usual = header.names.length;
  /** The first row that fitted. Among rejects that one proves nothing, so it is the header. */
  let model = header.isRejects ? { line: header.line, length: usual } : undefined;

  return ({ line, cells }) => {
    const fitsHeader = cells.length >= width && cells.findLastIndex(Boolean) < width;
    if (fitsHeader) model ??= { line, length: cells.length };
    if (fitsHeader && cells.length === model?.length) return undefined;

    const expected = fitsHeader
      ? `line ${model!.line} has ${model!.length}`
      : `the header has ${width}`;
    const advice = `. A cell that holds ${quote(header.delimiter)} needs quotes`;
    const found = `has ${cells.length} ${cells.length === 1 ? 'cell' : 'cells'}`;
    const fault = { line, cause: `${found}, but ${expected}${cells.length < width ? '' : advice}` };
    // The model may be the wrong one, and it has been accepted, so no row can be set aside.
    if (fitsHeader && cells.length === usual) throw new BadFileError(fault);
    return fault;
  };
}

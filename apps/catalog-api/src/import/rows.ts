import { CsvError, type CsvErrorCode, Parser } from 'csv-parse';
import { escapedRecords } from './backslashes.js';
import { BadFileError } from './faults.js';
import { unguard } from './formulas.js';
import type { Header, Row } from './layout.js';
import { plain } from './names.js';
import { countLineBreaks } from './text.js';

const MAX_ROW_CHARACTERS = 1024 * 1024;

/** The last lines of eBay's reports. */
const FOOTER = /^(\d+,record\(s\) downloaded|Seller ID ?:)/i;

const HOW_TO_QUOTE = 'Put the whole cell in quotes, and double each quote inside it';
const AFTER_CLOSING = `has a quote that is not closed, or text after a closing one. ${HOW_TO_QUOTE}`;
const CAUSES: Partial<Record<CsvErrorCode, string>> = {
  CSV_QUOTE_NOT_CLOSED: 'has a quote that is never closed',
  CSV_NON_TRIMABLE_CHAR_AFTER_CLOSING_QUOTE: AFTER_CLOSING,
};

/** Keeps its records, which a stream would drop on an error. `on_record` takes twice as long. */
class CollectingParser extends Parser {
  readonly records: string[][] = [];

  override push(record: string[] | null): boolean {
    if (record) this.records.push(record);
    return true;
  }
}

/** The rows of a text that starts with `header`, some at a time, without blank ones and headers. */
export async function* readRows(
  text: AsyncIterable<string>,
  header: Header,
): AsyncGenerator<Row[]> {
  const { delimiter, isEscaped, lineBreak } = header;
  const parser = new CollectingParser({
    delimiter,
    // MySQL does not escape a CR inside a cell.
    record_delimiter: isEscaped && lineBreak !== '\r' ? ['\r\n', '\n'] : ['\r\n', '\n', '\r'],
    relax_column_count: true,
    // A quote inside an unquoted cell is text. Text after a closing one is still an error, thanks to
    // `trim`: without that, the rows between two stray quotes would be joined into one cell.
    ...(isEscaped ? { quote: false } : { relax_quotes: true, trim: true }),
  });
  // The callbacks below get the same error.
  parser.on('error', () => {});

  const unescape = escapedRecords();
  const tidy = cellTidier(header);
  const isData = dataTest(header);
  // The parser's own count takes a CRLF inside quotes for two lines.
  let line = header.line;
  let nextLine = line;
  // Its own limit on a row's size overlooks delimiters and padding.
  let sinceLastRow = 0;

  function refuse(error: unknown): never {
    if (!(error instanceof CsvError)) throw error;
    const column = header.names[error.index as number];
    const cause = CAUSES[error.code] ?? error.message;
    const hint = delimiter === '\t' ? '. If MySQL or COPY wrote it, add --backslashes escape' : '';
    throw new BadFileError({ line, column, cause: cause + hint });
  }

  function take(record: string[], rows: Row[]): void {
    nextLine += record.reduce((lines, cell) => lines + countLineBreaks(cell), 1);
    const cells = (isEscaped ? unescape(record) : record)?.map(tidy);
    if (!cells) return;
    if (isData(cells, line)) rows.push({ line, cells });
    line = nextLine;
    sinceLastRow = 0;
  }

  async function* feed(piece?: string): AsyncGenerator<Row[]> {
    const error = await new Promise((done) =>
      piece === undefined ? parser.end(done) : parser.write(piece, done),
    );
    const rows: Row[] = [];
    try {
      for (const record of parser.records.splice(0)) take(record, rows);
    } finally {
      // The faults of the rows before a broken one are reported with it.
      yield rows;
    }
    if (error) refuse(error);
  }

  for await (const piece of text) {
    sinceLastRow += piece.length;
    yield* feed(piece);
    if (sinceLastRow > MAX_ROW_CHARACTERS) {
      const cause = 'starts a row of over a million characters. Is a quote left open?';
      throw new BadFileError({ line, cause });
    }
  }
  yield* feed();
  if (line !== nextLine) throw new BadFileError({ line, cause: 'is cut off after a backslash' });
}

function cellTidier({ lineBreak, isRejects }: Header): (cell: string) => string {
  const endsInCrlf = lineBreak === '\r\n';
  return (cell) => {
    // Converting a file to CRLF also converts the line breaks inside its cells.
    const text = endsInCrlf && cell.includes('\r') ? cell.replaceAll('\r\n', '\n') : cell;
    return isRejects ? unguard(text.trim()) : text.trim();
  };
}

/** Tells data from blank rows, the header's underline, a footer, and the header again in joined exports. */
function dataTest(header: Header): (cells: string[], line: number) => boolean {
  const names = header.names.map(plain);
  const used = header.sources.flatMap(({ indexes }) => indexes);
  const isName = (cell: string): boolean => cell === '' || names.includes(plain(cell) || cell);
  return (cells, line) => {
    if (line === header.line || !cells.some(Boolean)) return false;
    if (line === header.line + 1 && cells.every((cell) => /^(--+)?$/.test(cell))) return false;
    if (cells.length <= 3 && cells.length < names.length && FOOTER.test(cells.join())) return false;
    if (!cells.every(isName)) return true;
    const given = cells.map(plain);
    if (!used.every((index) => given.includes(names[index]!))) return true;
    if (used.every((index) => given[index] === names[index])) return false;
    const cause = 'is a second header, with the columns in another order. Import each part alone';
    throw new BadFileError({ line, cause });
  };
}

import { parse } from 'csv-parse/sync';
import { greatest } from 'd3-array';
import { BadFileError, option, quote, quoteAll } from './faults.js';
import { unguard } from './formulas.js';
import { type Header, REJECT_COLUMNS } from './layout.js';
import type { Mapping } from './mapping.js';
import { optionsFor } from './suggestions.js';
import { LINE_BREAK } from './text.js';

const DELIMITERS = [',', ';', '\t', '|'];
const MAX_LINES = 100;
const MAX_HEADER_CHARACTERS = 64 * 1024;
const JSON_START = /^\s*(\[\s*)?\{\s*"|^\s*\[\s*["[]/;

/**
 * Finds the first line that names every required field. The delimiter is the one that makes it do
 * so, which a title above it, unlike a count of characters, cannot mislead.
 */
export function findHeader(head: string, mapping: Mapping): Header {
  if (head.trim() === '') throw new BadFileError({ cause: 'It is empty: it has no header.' });
  if (head.split(LINE_BREAK, 1)[0]!.includes('\0')) {
    const cause =
      'It holds NUL bytes. If it is UTF-16, add --encoding utf-16be or --encoding utf-16le';
    throw new BadFileError({ cause });
  }
  const tried: Header[] = [];
  for (const header of candidates(head, mapping)) {
    if (mapping.missingFrom(header.sources).length === 0) return usable(header, head, mapping);
    tried.push(header);
  }
  if (JSON_START.test(head)) {
    throw new BadFileError({
      cause: 'This is JSON. Export it as CSV, or send it to the write routes.',
    });
  }
  const nearest = greatest(tried, ({ sources, names }) => sources.length * 1e6 + names.length);
  if (!nearest) throw new BadFileError({ cause: 'It has no header within its first 64 KiB.' });
  throw lacking(nearest, head, mapping);
}

function* candidates(head: string, mapping: Mapping): Generator<Header> {
  let offset = 0;
  for (const [above, text] of head.split(LINE_BREAK, MAX_LINES).entries()) {
    if (text.length >= MAX_HEADER_CHARACTERS) return;
    offset = head.indexOf(text, offset);
    const readings = DELIMITERS.map((delimiter) => {
      const [cells = []] = parse(text, {
        delimiter,
        trim: true,
        relax_quotes: true,
        skip_records_with_error: true,
      });
      const isRejects = cells.some((cell) => REJECT_COLUMNS.includes(cell));
      const names = cells.map((cell) => (isRejects ? unguard(cell.trim()) : cell.trim()));
      return {
        line: above + 1,
        offset,
        delimiter,
        lineBreak: /^\r\n?/.exec(head.slice(offset + text.length))?.[0] ?? '\n',
        isEscaped: mapping.options.backslashes === 'escape' && !isRejects,
        isRejects,
        names,
        sources: mapping.sourcesIn(names),
      };
    });
    // `id;` also names `id` when it is split by commas, but its rows would keep their semicolon.
    yield* readings.toSorted((a, b) => b.names.length - a.names.length);
    offset += text.length;
  }
}

function lacking(header: Header, head: string, mapping: Mapping): BadFileError {
  const missing = mapping.missingFrom(header.sources);
  const lacks = missing.map((field) => {
    const map = mapping.maps.find((each) => each.field === field);
    return map ? `${quote(map.text)} (for ${map.name})` : field.name;
  });
  const cause = `the header lacks ${lacks.join(', ')}. It has ${quoteAll(header.names)}`;
  const start = header.sources.length > 0 ? 'If' : 'If that is data, the file needs a header. If';
  return new BadFileError(
    { line: header.line, cause },
    `${start} these are the right columns, use ${optionsFor(missing, header, head, mapping)}`,
  );
}

function usable(header: Header, head: string, { options, defaults }: Mapping): Header {
  const { line, names, sources } = header;
  for (const { name, field, matches } of sources) {
    const [first, second] = matches.find(({ length }) => length > 1) ?? [];
    if (first !== undefined && second !== undefined) {
      const canChoose = matches.length === 1 && names[first] !== names[second];
      const choice = canChoose ? `, or add ${option('--map', `${name}=${names[first]}`)}` : '';
      const cause = `columns ${first + 1} and ${second + 1} both name ${name}. Rename or remove one${choice}`;
      throw new BadFileError({ line, column: names[second], cause });
    }
    if (matches.length > 1 && field.type !== 'text' && field.type !== 'timestamptz') {
      throw new Error(`--map joins only text and times. Give ${name} one column.`);
    }
  }
  if (
    options.update &&
    [...sources, ...defaults].filter(({ field }) => !field.isClock).length < 2
  ) {
    const cause = `the header names no field to update. It has ${quoteAll(names)}. Add --map FIELD=COLUMN`;
    throw new BadFileError({ line, cause });
  }
  if (header.isEscaped && (header.delimiter !== '\t' || head[header.offset] === '"')) {
    const cause =
      'Escapes are read only in a tab-separated file without quotes. Use --backslashes text';
    throw new BadFileError({ cause });
  }
  return header;
}

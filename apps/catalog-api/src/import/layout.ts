import type { Source } from './mapping.js';

/** A file of rejects has these first, where a row with too many cells cannot move them. */
export const REJECT_COLUMNS = ['rejected_line', 'rejected_because'];

export interface Header {
  line: number;
  /** Where that line starts in the text. */
  offset: number;
  delimiter: string;
  /** What ends the header's line. */
  lineBreak: string;
  /** Cells have backslash escapes, and no quotes. */
  isEscaped: boolean;
  /** An earlier import wrote the file. */
  isRejects: boolean;
  names: string[];
  sources: Source[];
}

export interface Row {
  line: number;
  /** Trimmed. */
  cells: string[];
}

/** The header's cells, less the empty ones that trailing delimiters make. */
export function widthOf({ names }: Header): number {
  return names.findLastIndex(Boolean) + 1;
}

/** The column of a field, or the columns that it joins. */
export function columnOf({ sources, names }: Header, field: string): string | undefined {
  const source = sources.find((each) => each.field.field === field);
  return source?.indexes.map((at) => names[at]).join('+');
}

/** The names of the columns that give no field, and are not among `filtered`. */
export function ignoredNames(header: Header, filtered: readonly number[]): string[] {
  const used = new Set([...header.sources.flatMap(({ indexes }) => indexes), ...filtered]);
  const names = header.names.filter((name, at) => name !== '' && !used.has(at));
  return [...new Set(names)].filter((name) => !REJECT_COLUMNS.includes(name));
}

import { parse } from 'csv-parse/sync';
import { stringify } from 'csv-stringify/sync';
import { BadFileError, quote, quoteAll } from './faults.js';
import { columnsNamed } from './names.js';

/** The values after an option's sign, which are written as a row of CSV. */
export function valuesIn(flag: string, list: string): string[] {
  try {
    return parse(list, { trim: true, relax_quotes: true })[0] ?? [''];
  } catch {
    throw new Error(
      `${flag}: ${quote(list)} has a stray quote. Quote each value as in a CSV file.`,
    );
  }
}

/** The reverse, for a suggestion. */
export function listOf(values: readonly string[]): string {
  return stringify([values], { eof: false });
}

/** The place of the one column that an option names. */
export function columnFor(
  flag: string,
  name: string,
  { names, line }: { names: string[]; line: number },
): number {
  const [index, second] = columnsNamed(names, name);
  if (index !== undefined && second === undefined) return index;
  const cause = `${flag} needs one column named ${quote(name)}. The header has ${quoteAll(names)}`;
  throw new BadFileError({ line, cause });
}

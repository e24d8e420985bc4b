import { quote, Unreadable } from './faults.js';
import { valuesIn } from './lists.js';
import type { Input, Mapping } from './mapping.js';
import { priceReader, readCents, readCount, SCIENTIFIC } from './numbers.js';
import { slugReader } from './slugs.js';
import { TimeReader } from './times.js';

const NO_VALUES = new Set(['', 'NULL', 'null', '\\N']);
export const NEGATIVE = /^-\d[\d.,\s]*$/;
const TRUE = /^(t|true|y|yes|1)$/i;
const FALSE = /^(f|false|n|no|0)$/i;

export function hasValue(cell: string): boolean {
  return !NO_VALUES.has(cell);
}

/** Gives what the field would hold in JSON, undefined for no value, or `Unreadable`. */
export type CellReader = (cells: string[]) => unknown;

/**
 * Reads a field from its cell, or from those that it joins. A reader only translates: what it does
 * not recognise it passes on, for the schema to refuse. `asPrice` is the option for whole units.
 */
export function cellReader(input: Input, mapping: Mapping, asPrice: string): CellReader {
  const { field } = input;
  if (field.name === 'slug' || field.references?.column === 'slug') {
    const readSlug = slugReader(field.name);
    return (cells) => (cells.every(hasValue) ? readSlug(cells.join(' ')) : undefined);
  }
  if (/(^|_)id$/.test(field.name)) return readId;
  if (field.type === 'text') return (cells) => cells.filter(hasValue).join(' ') || undefined;
  const read = valueReader(input, mapping, asPrice);
  return (cells) => (cells.every(hasValue) ? read(cells.join(' ')) : undefined);
}

/** Applies `--translate` to a field's cells, in any letter case. `negative` stands for any number below 0. */
export function translating(read: CellReader, { field }: Input, mapping: Mapping): CellReader {
  const pairs = mapping.translations
    .filter((each) => each.field === field)
    .flatMap(({ text }) => valuesIn('--translate', text))
    .map((pair): [string, string] => {
      const at = pair.lastIndexOf(':');
      if (at < 0) throw new Error(`--translate: ${quote(pair)} needs a ":", as in draft:archived`);
      return [pair.slice(0, at).trim().toLowerCase(), pair.slice(at + 1).trim()];
    });
  if (pairs.length === 0) return read;
  const to = new Map(pairs);
  const translate = (cell: string): string =>
    to.get(cell.toLowerCase()) ?? (NEGATIVE.test(cell) ? to.get('negative') : undefined) ?? cell;
  return (cells) => read(cells.map(translate));
}

function valueReader(
  { name, field }: Input,
  { options }: Mapping,
  asPrice: string,
): (cell: string) => unknown {
  if (name === 'price') return priceReader(options.decimal);
  if (name === 'price_cents') return (cell) => readCents(cell, options.decimal, asPrice);
  switch (field.type) {
    case 'boolean':
      return (cell) => TRUE.test(cell) || (FALSE.test(cell) ? false : cell);
    case 'timestamptz': {
      const times = new TimeReader(options);
      return (cell) => times.read(cell);
    }
    case 'json':
      return readJson;
    default:
      return (cell) => readCount(cell, options.decimal);
  }
}

/** The colon keeps `1` and `23` apart from `12` and `3`. */
function readId(cells: string[]): unknown {
  if (!cells.every(hasValue)) return undefined;
  if (!cells.some((cell) => SCIENTIFIC.test(cell))) return cells.join(':');
  return new Unreadable('is an id that a spreadsheet has rounded. Export the column as text');
}

function readJson(cell: string): unknown {
  try {
    return JSON.parse(cell);
  } catch {
    return cell;
  }
}

import { Unreadable } from './faults.js';
import type { Input, Mapping } from './mapping.js';
import { priceReader, readCents, readCount, SCIENTIFIC } from './numbers.js';
import { TimeReader } from './times.js';

const NO_VALUES = new Set(['', 'NULL', 'null', '\\N']);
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
  if (mapping.isKey(field) || field.references) return readId;
  if (field.type === 'text') return (cells) => cells.filter(hasValue).join(' ') || undefined;
  const read = valueReader(input, mapping, asPrice);
  return (cells) => (cells.every(hasValue) ? read(cells.join(' ')) : undefined);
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

import { type Field, isOptional } from '../records/table-sql.js';
import { Unreadable } from './faults.js';
import type { TimeReader } from './times.js';

const NULLS = new Set(['NULL', 'null', '\\N']);
const TRUE = /^(t|true|y|yes|1)$/i;
const FALSE = /^(f|false|n|no|0)$/i;

const DIGITS = /^[+-]?\d+$/;
/** Marks that cannot be a decimal point: a space, an apostrophe, or one that comes twice. */
const GROUPED = /^[1-9]\d{0,2}(?:(?:[\s'’]\d{3})+|([.,])\d{3}(?:\1\d{3})+)$/;
const GROUPED_OR_DECIMAL = /^[1-9]\d{0,2}[.,]\d{3}$/;
const ZERO_DECIMALS = /^(\d+)[.,]0+$/;
const DECIMALS = /\d[.,]\d+$/;
const SCIENTIFIC = /^\d([.,]\d+)?E\+\d+$/i;

/** Gives what the field would hold in JSON, undefined for a field left out, or `Unreadable`. */
export type CellReader = (cell: string) => unknown;

/** A reader only translates. What it does not recognise it passes on, for the schema to refuse. */
export function cellReader(field: Field, isKey: boolean, times: TimeReader): CellReader {
  const read = valueReader(field, isKey, times);
  return (cell) => {
    if (cell !== '' && !NULLS.has(cell)) return read(cell);
    if (!isOptional(field)) return new Unreadable('is no value, and the column needs one');
    return field.initial === null ? null : undefined;
  };
}

function valueReader(field: Field, isKey: boolean, times: TimeReader): CellReader {
  switch (field.type) {
    case 'text':
      return isKey || field.references ? readId : (cell) => cell;
    case 'boolean':
      return (cell) => TRUE.test(cell) || (FALSE.test(cell) ? false : cell);
    case 'timestamptz':
      return (cell) => times.read(cell);
    case 'json':
      return readJson;
    case 'integer':
    case 'bigint':
      return field.name.endsWith('_cents') ? readCents : readInteger;
  }
}

function readId(cell: string): unknown {
  if (!SCIENTIFIC.test(cell)) return cell;
  return new Unreadable('is an id that a spreadsheet has rounded. Export the column as text');
}

function readJson(cell: string): unknown {
  try {
    return JSON.parse(cell);
  } catch {
    return cell;
  }
}

function readInteger(cell: string): unknown {
  if (DIGITS.test(cell)) return Number(cell);
  if (GROUPED.test(cell)) return Number(cell.replace(/\D/g, ''));
  if (GROUPED_OR_DECIMAL.test(cell)) {
    return new Unreadable('could be thousands or decimals. Export plain digits');
  }
  if (SCIENTIFIC.test(cell)) return new Unreadable('may have been rounded. Export plain digits');
  const whole = ZERO_DECIMALS.exec(cell)?.[1];
  return whole === undefined ? cell : Number(whole);
}

/** Even `24.00` is refused: it is more likely 2,400 cents than 24. */
function readCents(cell: string): unknown {
  if (!DECIMALS.test(cell) || GROUPED.test(cell) || GROUPED_OR_DECIMAL.test(cell)) {
    return readInteger(cell);
  }
  return new Unreadable('has decimals. Give whole cents, such as 2450 for 24.50');
}

import { parse } from 'csv-parse/sync';
import type { Field } from '../records/table-sql.js';
import { hasValue, NEGATIVE } from './cells.js';
import { option } from './faults.js';
import type { Header } from './layout.js';
import { listOf } from './lists.js';
import type { Mapping } from './mapping.js';
import { plain } from './names.js';

// These only ever reach a message: the user decides whether a guess is right.

const DATE = [/createdat|date/, /time|day|placed/];
/** What exports call each field, the likeliest first. */
const USUAL_NAMES: Record<string, RegExp[]> = {
  slug: [/slug|handle|^category$/, /id$/],
  id: [/^(sale|review|listing|line(item)?)(id|no)$/, /^order|sku$/, /id$/],
  name: [/name/, /title/],
  title: [/title/, /name/, /^(item|product)$/],
  seller_id: [/seller|vendor/],
  category: [/categor/, /type/],
  listing_id: [/listing|sku|customlabel/, /productid/],
  price_cents: [/^(regular|variant|current|start|item|unit)?price/, /price/],
  stock: [/(stock|inventory|available)(qty|quantity)?$/, /stock|inventory|qty|quantity/],
  quantity: [/quantity|qty/],
  rating: [/rating|score|stars/],
  sold_at: DATE,
  reviewed_at: DATE,
};
/** Many sales have one SKU, so each export would replace the sales of the last. */
const EVENT_ID = [
  /^(sale|review|transaction|line(item)?)(id|no)$/,
  /^order|^name$/,
  /(?<!listing|product|item)id$/,
];
/** A shop that does not count its stock has its listings on sale. */
export const USUAL_DEFAULTS: Record<string, string> = { stock: '1', quantity: '1' };

const SAMPLE_ROWS = 50;
/** Roughly what the values of each type look like. */
const FORMS: Partial<Record<Field['type'], RegExp>> = {
  bigint: /^\D{0,4}\d[\d.,\s'’]*\D{0,4}$/,
  integer: /^[+-]?\d[\d.,\s]*$/,
  timestamptz: /\w[-/. ]\w+,?[-/. ]\d|^\d{10}(\d{3})?$/,
};
const ON_SALE = /^(1|true|yes|publish(ed)?|live|enabled|visible|online|for sale|in ?stock)$/i;
const OFF_SALE =
  /^(0|-1|false|no|draft|unpublished|inactive|disabled|hidden|private|expired|ended|deleted)$/i;

/** The options that would supply the missing fields. `COLUMN` stands where nothing looks right. */
export function optionsFor(
  missing: readonly Field[],
  header: Header,
  head: string,
  mapping: Mapping,
): string {
  const { names, sources, delimiter } = header;
  const lenient = { trim: true, relax_quotes: true, skip_records_with_error: true };
  const sample = parse(head.slice(header.offset), {
    ...lenient,
    delimiter,
    from: 2,
    to: SAMPLE_ROWS,
  });
  const fits = (column: string, { type }: Field): boolean => {
    const values = sample.map((cells) => cells[names.indexOf(column)]!).filter(hasValue);
    const fitting = values.filter((value) => FORMS[type]?.test(value) ?? true);
    return sample.length === 0 || fitting.length > values.length / 2;
  };
  const free = new Set(names.filter((_, at) => !sources.some((s) => s.indexes.includes(at))));
  const key = sources.find(({ field }) => mapping.isKey(field));
  let keyColumn = key && names[key.indexes[0]!];

  const suggest = (field: Field): string => {
    const { name } = field;
    const isEventId = name === 'id' && /^(sales|reviews)$/.test(mapping.target.name);
    const [likely] = (isEventId ? EVENT_ID : (USUAL_NAMES[name] ?? [])).flatMap((pattern) =>
      [...free].filter((column) => pattern.test(plain(column)) && fits(column, field)),
    );
    if (likely !== undefined) free.delete(likely);
    else if (name in USUAL_DEFAULTS) return option('--default', `${name}=${USUAL_DEFAULTS[name]}`);
    else if (name === 'seller_id') return option('--default', 'seller_id=SELLER');
    if (mapping.isKey(field)) keyColumn = likely;
    const column = likely ?? (/^(name|title)$/.test(name) ? keyColumn : undefined) ?? 'COLUMN';
    const isInUnits = name === 'price_cents' && !/cent|¢/i.test(column);
    return option('--map', `${isInUnits ? 'price' : name}=${column}`);
  };
  return missing.map(suggest).join(' ');
}

/** For a draft or a back order, which must not be dropped: its listing would stay on sale as it was. */
export function translationsFor({ name }: Field, cell: string): string | undefined {
  if (name === 'stock' && NEGATIVE.test(cell)) return option('--translate', 'stock=negative:0');
  if (name !== 'status') return undefined;
  const to = (status: string): string =>
    option('--translate', `status=${listOf([`${cell}:${status}`])}`);
  if (OFF_SALE.test(cell)) return to('archived');
  return ON_SALE.test(cell)
    ? to('active')
    : `${to('active')}, or ${to('archived')} if it is off sale`;
}

/** For a key that repeats: the lines of an order differ by their listing. */
export function joinedKeyOption({ names, sources }: Header): string | undefined {
  const [key, listing] = ['id', 'listing_id'].map((name) => sources.find((s) => s.name === name));
  if (!key || !listing || listing.indexes.every((at) => key.indexes.includes(at))) return undefined;
  return option(
    '--map',
    `id=${[...key.indexes, ...listing.indexes].map((at) => names[at]).join('+')}`,
  );
}

/** For a product export that marks its drafts in a column which is not called `status`. */
export function statusAdvice(
  ignored: readonly string[],
  { sources }: Header,
  { target }: Mapping,
): string | undefined {
  const column = ignored.find((name) => /^(published|state|active|enabled)$/.test(plain(name)));
  if (!column || target.name !== 'listings' || sources.some(({ name }) => name === 'status'))
    return undefined;
  return `Drafts go on sale too. To keep them off, add ${option('--map', `status=${column}`)}`;
}

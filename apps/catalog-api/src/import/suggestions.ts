import type { Field } from '../records/table-sql.js';
import { option } from './faults.js';
import type { Header } from './layout.js';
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
  category: [/category/, /type/],
  listing_id: [/listing|sku/, /productid/],
  price_cents: [/price/],
  stock: [/stock|inventory|qty|quantity/],
  quantity: [/quantity|qty/],
  rating: [/rating|score|stars/],
  sold_at: DATE,
  reviewed_at: DATE,
};
export const USUAL_DEFAULTS: Record<string, string> = { stock: '0', quantity: '1' };

/** The options that would supply the missing fields. `COLUMN` stands where nothing looks right. */
export function optionsFor(missing: readonly Field[], header: Header, mapping: Mapping): string {
  const { names, sources } = header;
  const free = new Set(names.filter((_, at) => !sources.some((s) => s.indexes.includes(at))));
  const key = sources.find(({ field }) => mapping.isKey(field));
  let keyColumn = key && names[key.indexes[0]!];

  const suggest = (field: Field): string => {
    const { name } = field;
    const [likely] = (USUAL_NAMES[name] ?? []).flatMap((pattern) =>
      [...free].filter((column) => pattern.test(plain(column))),
    );
    if (likely !== undefined) free.delete(likely);
    else if (name in USUAL_DEFAULTS) return option('--default', `${name}=${USUAL_DEFAULTS[name]}`);
    if (mapping.isKey(field)) keyColumn = likely;
    const column = likely ?? (/^(name|title)$/.test(name) ? keyColumn : undefined) ?? 'COLUMN';
    const isInUnits = name === 'price_cents' && !/cent|¢/i.test(column);
    return option('--map', `${isInUnits ? 'price' : name}=${column}`);
  };
  return missing.map(suggest).join(' ');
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

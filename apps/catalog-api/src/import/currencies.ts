import { hasValue } from './cells.js';
import { BadFileError, option, quote } from './faults.js';
import type { Header, Row } from './layout.js';
import { plain } from './names.js';

const CURRENCY_NAMES = /^(price|item|listing|variant)?currency(code|id)?$/;

/** Gives a function that refuses the file at the first price in a second currency. */
export function oneCurrencyTest({ names, sources }: Header): (row: Row) => void {
  const hasPrices = sources.some(({ field }) => field.name === 'price_cents');
  const at = hasPrices ? names.findIndex((name) => CURRENCY_NAMES.test(plain(name))) : -1;
  let first: string | undefined;
  return ({ line, cells }) => {
    const currency = cells[at]?.toUpperCase();
    if (!currency || !hasValue(currency) || currency === (first ??= currency)) return;
    const filter = option('--only', `${names[at]}=${first}`);
    const cause = `${quote(cells[at]!)} is a second currency, and a catalog has one. Convert the prices, or add ${filter}`;
    throw new BadFileError({ line, column: names[at], cause });
  };
}

import { Contradiction, Unreadable } from './faults.js';
import type { ImportOptions } from './options.js';

// Digits stay text until they are a whole number, so nothing is ever rounded.

type Mark = ImportOptions['decimal'];

export const SCIENTIFIC = /^\d([.,]\d+)?E\+\d+$/i;
const CURRENCY = String.raw`[A-Z]{0,2}(?!¢)\p{Sc}|${Intl.supportedValuesOf('currency').join('|')}`;
const AMOUNT = new RegExp(String.raw`^(?:(${CURRENCY})\s?)?(.*?)(?:\s?(${CURRENCY}))?$`, 'su');

/** Groups are of three digits, or of two before the last three, as in India. */
function numberWith(decimal: string, group: string): RegExp {
  const thousands = String.raw`[1-9]\d{0,2}([${group}\s'’])\d{3}(?:\2\d{3})*`;
  const lakhs = String.raw`[1-9]\d?(?:,\d\d)+,\d{3}`;
  const whole = String.raw`\d*|${thousands}${group === ',' ? `|${lakhs}` : ''}`;
  return new RegExp(String.raw`^\+?(?=.*\d)(${whole})(?:[${decimal}](\d+))?$`);
}
const FORMS = { point: numberWith('.', ','), comma: numberWith(',', '.') };

interface Digits {
  whole: string;
  fraction: string;
}

/** Undefined for what is no number, or a negative one. */
function digitsOf(text: string, mark: Mark): Digits | Unreadable | undefined {
  if (SCIENTIFIC.test(text)) return new Unreadable('may have been rounded. Export plain digits');
  const forms = mark ? [FORMS[mark]] : [FORMS.point, FORMS.comma];
  const [one, other] = forms.flatMap((form) => {
    const [, whole, , fraction = ''] = form.exec(text) ?? [];
    return whole === undefined ? [] : { whole: whole.replace(/\D/g, ''), fraction };
  });
  if (!other || one?.fraction === other.fraction) return one;
  return new Unreadable(
    'could be thousands or decimals. Name the decimal mark: --decimal point or --decimal comma',
  );
}

/** What is no whole number is passed on, for the schema to refuse. */
export function readCount(cell: string, mark: Mark): unknown {
  if (/^[+-]?\d+$/.test(cell)) return Number(cell);
  const digits = digitsOf(cell, mark) ?? cell;
  if (typeof digits === 'string' || digits instanceof Unreadable) return digits;
  return /^0*$/.test(digits.fraction) ? Number(digits.whole) : cell;
}

/** Even `24.00` is refused: it is more likely 2,400 cents than 24. */
export function readCents(cell: string, mark: Mark, asPrice: string): unknown {
  const digits = digitsOf(cell, mark);
  if (digits instanceof Unreadable || !digits?.fraction) return readCount(cell, mark);
  return new Unreadable(
    `has decimals. Give whole cents, or if these are whole units, use ${asPrice}`,
  );
}

/** Reads one column of prices in whole units as cents. They may name a currency, but only one. */
export function priceReader(mark: Mark): (cell: string) => number | Unreadable {
  let currency: string | undefined;
  return (cell) => {
    const [, before = '', amount = '', after = ''] = AMOUNT.exec(cell) ?? [];
    // Before any other fault: among the rejects, nothing would show that this currency is a second.
    const named = /^\P{L}*\d\P{L}*$/u.test(amount) ? before + after : '';
    if (named !== '' && named !== (currency ??= named)) {
      return new Contradiction(
        `is not in ${currency}, as earlier prices are. Convert them all to one currency`,
      );
    }
    const digits = digitsOf(amount, mark);
    if (digits instanceof Unreadable) return digits;
    if (!digits) {
      const example = mark === 'comma' ? '24,50' : '24.50';
      return new Unreadable(`must be a price of zero or more, such as ${example}`);
    }
    if (/[1-9]/.test(digits.fraction.slice(2))) return new Unreadable('has a fraction of a cent');
    const cents = Number(digits.whole + digits.fraction.padEnd(2, '0').slice(0, 2));
    return Number.isSafeInteger(cents) ? cents : new Unreadable('is too large a price');
  };
}

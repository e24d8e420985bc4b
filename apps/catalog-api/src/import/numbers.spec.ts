import fc from 'fast-check';
import { priceReader } from './numbers.js';

it('reads any price, as any country writes it, to the cent', () => {
  const property = fc.property(
    fc.oneof(fc.bigInt(0n, 10n ** 7n), fc.bigInt(0n, BigInt(Number.MAX_SAFE_INTEGER))),
    fc.constantFrom('en-US', 'de-DE', 'fr-FR', 'de-CH', 'en-IN', 'pt-BR'),
    fc.boolean(),
    fc.constantFrom<Intl.NumberFormatOptions>({}, { style: 'currency', currency: 'EUR' }),
    (cents, locale, useGrouping, style) => {
      const format = new Intl.NumberFormat(locale, {
        ...style,
        useGrouping,
        minimumFractionDigits: 2,
      });
      // Intl formats a decimal string exactly.
      const text = format.format(`${cents}e-2` as unknown as number);
      expect(priceReader(undefined)(text)).toBe(Number(cents));
    },
  );
  fc.assert(property, { seed: 7, numRuns: 1000 });
});

it.each([
  ['24', undefined, 2400],
  ['24.5', undefined, 2450],
  ['24.5000', undefined, 2450],
  ['1,234', 'point', 123_400],
  ['1,230', 'comma', 123],
] as const)('reads %s with the mark %s', (text, mark, cents) => {
  expect(priceReader(mark)(text)).toBe(cents);
});

it.each([
  ['1,234', /--decimal comma$/],
  ['24.500', /--decimal comma$/],
  ['0.125', /fraction of a cent/],
  ['90071992547409.92', /too large/],
  ...['-1', '1,23,4', '1.2.3', '$', '50¢', '24k'].map((text) => [text, /must be a price/] as const),
])('refuses %s', (text, cause) => {
  expect(priceReader(undefined)(text)).toEqual({ cause: expect.stringMatching(cause) });
});

it('refuses a second currency', () => {
  expect(['$1', '2', '3 €'].map(priceReader(undefined))).toEqual([
    100,
    200,
    { cause: expect.stringContaining('is not in $, as earlier prices are') },
  ]);
});

it('does not take words in a cell for a currency', () => {
  expect(['ALL 3 SOLD', '$1'].map(priceReader(undefined))).toEqual([
    { cause: expect.stringContaining('must be a price') },
    100,
  ]);
});

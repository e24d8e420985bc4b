import fc from 'fast-check';
import { joinSegments } from './key.js';

const awkward = fc.constantFrom(
  ':',
  '{',
  '}',
  '%',
  '0',
  '3a',
  '003a',
  ' ',
  '*',
  '@',
  '\ud800',
  'é',
);
const text = fc.string({ unit: awkward, maxLength: 3 });
const other = fc.constantFrom(undefined, null, 'undefined', '%null', new Date(0), new Date(-1));
const segment = fc.oneof(text, other, fc.array(fc.oneof(text, other), { maxLength: 2 }));
const segments = fc.array(segment, { maxLength: 3 });

test('different segments never give one id, and no id holds a special character', () => {
  const seen = new Map<string, unknown>();
  fc.assert(
    fc.property(segments, (list) => {
      const id = joinSegments(list);
      expect(id).toMatch(/^[\w.%:-]*$/);
      expect(seen.get(id) ?? list).toEqual(list);
      seen.set(id, list);
    }),
    { seed: 1, numRuns: 5000 },
  );
});

test('an object is refused, as all of them would share a key', () => {
  expect(() => joinSegments([{} as never])).toThrow('A key segment cannot be an object');
});

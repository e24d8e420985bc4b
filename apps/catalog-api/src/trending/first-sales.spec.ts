import { jest } from '@jest/globals';
import { FirstSales } from './first-sales.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

/** The times at which the ranking is expired, with ten sales a second for a minute. */
function expiries(categories: object[], ageMs = 0) {
  const [times, start] = [[] as number[], Date.now()];
  const cache = {
    peek: () => ({ value: { categories } }),
    expire: async () => void times.push(Date.now() - start),
  };
  const windows = [{ name: '1h', hours: 1, freshMs: 20_000 }];
  const firstSales = new FirstSales(cache as never, { windows } as never);
  for (let count = 0; count < 600; count++) {
    firstSales.note([{ soldAt: new Date(Date.now() - ageMs).toISOString() }]);
    jest.advanceTimersByTime(100);
  }
  return times;
}

it('expires a ranking that stays empty ever more rarely, down to once in its fresh time', () => {
  expect(expiries([])).toEqual([500, 1500, 3500, 7500, 15_500, 31_500, 51_500]);
});

it('leaves alone a ranking with a category, and one whose window the sales miss', () => {
  expect([expiries([{}]), expiries([], 3_600_000)]).toEqual([[], []]);
});

import { jest } from '@jest/globals';
import { LineBudget } from './line-budget.js';

beforeAll(() => void jest.useFakeTimers());
afterAll(() => void jest.useRealTimers());

it('reports what it dropped when the period ends, though no more lines come', () => {
  const dropped: number[] = [];
  const budget = new LineBudget(2, (count) => dropped.push(count));
  expect([1, 2, 3, 4, 5].map(() => budget.take())).toEqual([true, true, false, false, false]);
  jest.advanceTimersByTime(9_999);
  expect(dropped).toEqual([]);
  jest.advanceTimersByTime(1);
  expect(dropped).toEqual([3]);

  expect([budget.take(), budget.take()]).toEqual([true, true]);
  jest.advanceTimersByTime(10_000);
  expect(dropped).toEqual([3]);
});

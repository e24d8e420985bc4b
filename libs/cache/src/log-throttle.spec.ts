import { jest } from '@jest/globals';
import { logThrottle } from './log-throttle.js';

afterEach(() => void jest.restoreAllMocks());

/** The seconds at which a line is written, of those at which one is asked for. */
function written(seconds: number[], options?: { untilItStops: boolean }) {
  const now = jest.spyOn(performance, 'now');
  const throttled = logThrottle();
  const lines: number[] = [];
  jest.useFakeTimers({ doNotFake: ['performance'] });
  for (const second of seconds) {
    now.mockReturnValue(second * 1000);
    jest.runOnlyPendingTimers(); // lru-cache keeps its reading of the clock until a timer fires.
    throttled(() => lines.push(second), options);
  }
  jest.useRealTimers();
  return lines;
}

test('writes once in ten seconds', () => {
  expect(written([1, 2, 10, 12, 20, 31])).toEqual([1, 12, 31]);
});

test('writes a lasting condition again only after it has stopped for ten seconds', () => {
  expect(written([1, 2, 10, 12, 20, 31], { untilItStops: true })).toEqual([1, 31]);
});

test('one kind does not silence another', () => {
  const throttled = logThrottle();
  const lines: string[] = [];
  for (const kind of ['a', 'b', 'a']) throttled(() => lines.push(kind), { kind });
  expect(lines).toEqual(['a', 'b']);
});

import { randomLcg } from 'd3-random';
import { ManualClock } from '../testing/manual-clock.js';
import { HotKeys } from './hot-keys.js';

function tracker() {
  const clock = new ManualClock();
  return { clock, keys: new HotKeys(clock, randomLcg(0.25)) };
}

test('finds the hottest keys among 80,000 cold ones, with their rates', () => {
  const { clock, keys } = tracker();
  for (let read = 0; read < 100_000; read++) {
    const slot = read % 20;
    keys.record(slot < 3 ? 'hottest' : slot === 3 ? 'hot' : `cold-${read}`);
  }
  clock.advance(1000);
  const [first, second] = keys.hottest;
  expect([first?.id, second?.id]).toEqual(['hottest', 'hot']);
  expect(first!.readsPerSecond).toBeGreaterThan(12_000);
  expect(first!.readsPerSecond).toBeLessThan(16_000);
  expect(keys.hottest.length).toBeLessThanOrEqual(10);
  expect([keys.isHot('hot'), keys.isHot('cold-99999')]).toEqual([true, false]);
});

test('a key cools when its reads stop', () => {
  const { clock, keys } = tracker();
  for (let read = 0; read < 1000; read++) keys.record('flash');
  clock.advance(1000);
  expect(keys.isHot('flash')).toBe(true);
  clock.advance(1000);
  expect(keys.hottest).toEqual([]);
});

import { withDeadline } from './deadline.js';

const never = new Promise(() => {});

test('a silent connection is given up on', async () => {
  await expect(withDeadline(never, 5)).rejects.toThrow('within 5 ms');
});

test('one that is busy with large replies is waited for, but not for ever', async () => {
  let readings = 0;
  await expect(withDeadline(never, 5, () => ++readings * 2 ** 20)).rejects.toThrow('within 5 ms');
  expect(readings).toBeGreaterThan(10);
});

import { DatabaseLife } from '../database/life.js';
import { RedisTrust, TRUST_MS } from './redis-trust.js';

it.each([
  [true, 'new stamps on the same servers', 'servers.new', 'life', 0],
  [false, 'other servers', 'others.new', 'life', 0],
  [false, 'a cache that has only lost its cursor', 'servers.old', 'life', 0],
  [false, 'another life of the database', 'servers.new', 'restored', 0],
  [false, 'a pod whose trust has run out', 'servers.new', 'life', TRUST_MS],
])('isJustFlushed is %s for %s', (expected, _, cache, life, ageMs) => {
  const trust = new RedisTrust(new DatabaseLife());
  trust.extend({ cache: 'servers.old', life: 'life', moment: performance.now() - ageMs });
  expect(trust.isJustFlushed(cache, life)).toBe(expected);
});

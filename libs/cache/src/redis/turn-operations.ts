import { LOCK_LIFE } from '../core/timing.js';
import { defineOperation } from './script.js';

/*
 * A fleet-wide cap is a queue, first come first served, whose first `cap` tokens may load. Each
 * has a lease, so that a dead process's tokens leave the queue by themselves.
 *
 * Some providers refuse TIME in scripts, so the leases' TTL is their clock: the key expires with
 * its latest lease, which the member `clock` shares and which no token's end removes.
 */

/** Joins the queue or renews the lease. Replies 1 if it is this token's turn. */
export const TAKE_TURN = defineOperation({
  name: 'takeTurn',
  keys: ['queue', 'leases'],
  parameters: ['token', 'cap'],
  body: `
  local latest = redis.call('ZRANGE', leases, -1, -1, 'WITHSCORES')[2]
  local time = latest and latest - redis.call('PTTL', leases) or 0
  if not latest then redis.call('DEL', queue) end
  for _, lapsed in ipairs(redis.call('ZRANGEBYSCORE', leases, '-inf', time)) do
    redis.call('ZREM', queue, lapsed)
  end
  redis.call('ZREMRANGEBYSCORE', leases, '-inf', time)

  local last = redis.call('ZRANGE', queue, -1, -1, 'WITHSCORES')[2] or 0
  redis.call('ZADD', queue, 'NX', last + 1, token)
  redis.call('ZADD', leases, time + ${LOCK_LIFE}, token, time + ${LOCK_LIFE}, 'clock')
  redis.call('PEXPIRE', queue, ${LOCK_LIFE})
  redis.call('PEXPIRE', leases, ${LOCK_LIFE})
  return redis.call('ZRANK', queue, token) < tonumber(cap)
`,
});

export const END_TURN = defineOperation({
  name: 'endTurn',
  keys: ['queue', 'leases'],
  parameters: ['token', 'cap', 'prefix'],
  body: `
  redis.call('ZREM', queue, token)
  redis.call('ZREM', leases, token)
  local next = redis.call('ZRANGE', queue, cap - 1, cap - 1)[1]
  if next then announce('turn', prefix, next) end
`,
});

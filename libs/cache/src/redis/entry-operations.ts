import { FAILURE_MEMORY, LOCK_LIFE } from '../core/timing.js';
import { defineOperation } from './script.js';

/**
 * Replies with the key's own stamp, the entry's TTL, and the entry: only its header, if it is of
 * the load in `have`. Offsets are text, since Redis is slow to format a Lua number.
 */
export const GET = defineOperation({
  name: 'get',
  keys: ['key', 'mark'],
  parameters: ['have', 'stampLife'],
  body: `
  local stored = have ~= '' and text('GETRANGE', key, '0', '127')
  stored = stored and string.match(stored, '^%a %S+ %d+ %d+ %d+\\n')
  if not (stored and string.sub(stored, 3, #have + 3) == have .. ' ') then stored = text('GET', key) end
  return { mark and stamp(mark, stampLife) or false, stored and redis.call('PTTL', key) or 0, stored }
`,
});

export const TAGS_OF = defineOperation({
  name: 'tagsOf',
  keys: ['tags'],
  parameters: [],
  body: `
  return text('GET', tags)
`,
});

export const LOCK = defineOperation({
  name: 'lock',
  keys: ['key', 'lock', 'claim', 'cool', 'handoff'],
  parameters: ['loadId', 'seen', 'waiting', 'skipsCoolDown', 'claimLife'],
  stopsWhenFull: true,
  body: `
  local _, stored = readHeader(key)
  local state, failures = 'free', 0
  local holder, flags, claimant, fenced
  if redis.call('EXISTS', lock, claim, cool, handoff) > 0 then
    claimant = text('GET', claim)
    fenced = waiting == '1' and text('GET', handoff)
    failures = tonumber(text('GET', cool)) or 0
    local isCooling = failures > 0 and redis.call('PTTL', cool) > ${FAILURE_MEMORY}
    if isCooling and skipsCoolDown == '0' then state = 'cooling-down' end
    -- A lock with no TTL is garbage.
    if redis.call('PTTL', lock) >= 0 then state, holder, flags = 'held', readLock(lock) end
    -- A waiter that cannot be noted is found by its poll.
    if waiting == '1' and flags and not string.find(flags, 'w') then redis.pcall('APPEND', lock, 'w') end
  end
  if (stored or '') ~= seen then state = 'entry-changed' end

  if state == 'free' and loadId ~= '' then
    local full = refusalIfFull('SET', lock, loadId .. ' ', 'PX', '${LOCK_LIFE}')
    if full then return full end
    redis.call('SET', claim, loadId, 'PX', claimLife)
    state = 'granted'
  end
  return { state, failures, stored or false, holder or false, flags or '', claimant or false, fenced or false }
`,
});

export const RENEW = defineOperation({
  name: 'renew',
  keys: ['lock', 'claim'],
  parameters: ['loadId'],
  body: `
  local flags = flagsIfOwn(lock, claim, loadId)
  if flags and redis.call('PEXPIRE', lock, '${LOCK_LIFE}') == 0 then
    redis.call('SET', lock, loadId .. ' ' .. flags, 'PX', '${LOCK_LIFE}')
  end
`,
});

const ENTRY = ['loadId', 'state', 'life', 'fresh', 'build', 'timerLeft', 'tagList'] as const;

export const SAVE = defineOperation({
  name: 'save',
  keys: ['key', 'lock', 'claim', 'cool', 'handoff', 'mark', 'tags'],
  parameters: [...ENTRY, 'hasCopies', 'prefix', 'id'],
  hasPayload: true,
  body: `
  local flags = flagsIfOwn(lock, claim, loadId)
  if not flags then return 'fenced' end
  local ttl = lifeLeft(life, claim, timerLeft)
  redis.call('DEL', lock, claim, cool)

  local outcome, expired = 'stored', string.find(flags, 'e')
  if string.find(flags, 'i') or (expired and state == 'n') then
    outcome = 'fenced'
  elseif expired then
    outcome, state = 'stored-stale', 's'
  end
  if outcome == 'fenced' or ttl <= 0 then
    writeEntry(handoff, '${LOCK_LIFE}', state, loadId, life, fresh, build, payload)
    if outcome ~= 'fenced' then redis.call('DEL', key) end
  else
    writeEntry(key, ttl, state, loadId, life, fresh, build, payload)
    if hasCopies == '1' then stamp(mark, life) end
    if tags then redis.call('SET', tags, tagList, 'PX', life) end
  end

  if outcome ~= 'fenced' and hasCopies == '1' then
    announce('stored', prefix, id)
  elseif string.find(flags, 'w') then
    announce('released', prefix, id)
  end
  return outcome
`,
});

export const RELEASE = defineOperation({
  name: 'release',
  keys: ['lock', 'claim', 'cool'],
  parameters: ['loadId', 'failures', 'coolDown', 'prefix', 'id'],
  body: `
  local flags = flagsIfOwn(lock, claim, loadId)
  if not flags then return end
  redis.call('DEL', lock, claim)
  if failures ~= '0' and not string.find(flags, 'i') then
    redis.call('SET', cool, failures, 'PX', coolDown + ${FAILURE_MEMORY})
  end
  if string.find(flags, 'w') then announce('released', prefix, id) end
`,
});

/**
 * The lock is flagged but stays held, so that loads never overlap. A neighbour is the key in another
 * version, which no pod may be running, so it is left alone if Redis has nothing of it. The first
 * deletion runs whatever Redis holds, so that a demoted primary refuses the change.
 */
export const CHANGE = defineOperation({
  name: 'change',
  keys: ['key', 'lock', 'claim', 'mark', 'cool', 'ticket'],
  parameters: ['kind', 'stampLife', 'isNeighbour', 'broadcast', 'prefix', 'id'],
  body: `
  if ticket then redis.call('DEL', ticket) end
  local isKnown = redis.call('EXISTS', key, lock, claim, mark) > 0
  if isNeighbour == '1' and not isKnown then return end
  if kind == 'expired' and string.find(text('GETRANGE', key, '0', '0') or '', '[fs]') then
    redis.call('DEL', claim)
    redis.call('SETRANGE', key, '0', 's')
  elseif kind == 'expired' then
    redis.call('DEL', claim, key)
  else
    redis.call('DEL', claim, key, cool)
  end
  if isKnown or stampLife ~= '0' then restamp(mark, kind, stampLife) end
  if isKnown then
    local flag, _, flags = string.sub(kind, 1, 1), readLock(lock)
    if flags and not string.find(flags, flag) then redis.call('APPEND', lock, flag) end
  end
  if broadcast == '1' then announce(kind, prefix, id) end
`,
});

/** The first half of a `set`. A later ticket or change voids it, so a slow `set` overwrites nothing. */
export const TAKE_TICKET = defineOperation({
  name: 'takeTicket',
  keys: ['ticket'],
  parameters: ['token'],
  body: `
  redis.call('DEL', ticket)
  redis.call('SET', ticket, token, 'PX', '${LOCK_LIFE}')
`,
});

/** The second half: the change, and the entry in the same step. It yields to a later `set`. */
export const REPLACE = defineOperation({
  name: 'replace',
  keys: [...CHANGE.keys, 'tags'],
  parameters: [...CHANGE.parameters, ...ENTRY, 'token'],
  hasPayload: true,
  stopsWhenFull: true,
  body: `
  local holder, ttl = text('GET', ticket), lifeLeft(life, ticket, timerLeft)
  if holder == 'used' then return end
  local full = holder == token and refusalIfFull('SET', ticket, 'used', 'KEEPTTL')
  if full then return full end
  operations.change(line, key, lock, claim, mark, cool)
  if holder ~= token or ttl <= 0 then return end
  writeEntry(key, ttl, state, loadId, life, fresh, build, payload)
  if tags then redis.call('SET', tags, tagList, 'PX', life) end
`,
});

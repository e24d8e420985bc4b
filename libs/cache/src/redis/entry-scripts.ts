import { FAILURE_MEMORY, LOCK_LIFE } from '../core/timing.js';
import { defineScript } from './script.js';

const companions = ['lock', 'cool', 'mark', 'handoff'];

const prelude = `
local HEADER = '^([fsn]) (%S+) (%d+) (%d+) (%d+)\\n()'

local function readLock(lock)
  return string.match(text('GET', lock) or '', '^(%S+) (%l*)$')
end

local function flagLock(lock, flags, flag)
  if not flags or string.find(flags, flag) then return end
  -- A waiter that cannot be noted is found by its poll. A fence that cannot be set is an error.
  local call = flag == 'w' and redis.pcall or redis.call
  call('APPEND', lock, flag)
end

-- A restart or a promotion gives Redis a new replication id, and may have lost invalidations.
-- The id starts each load id of never-stale data, so what was loaded before counts for nothing.
local replicationId
local function currentEra(neverStale)
  if neverStale ~= '1' then return '' end
  if not replicationId then
    local info = text('INFO', 'replication')
    if not info then error(redis.error_reply('NOPERM The cache needs INFO. Add +info to the ACL.')) end
    -- A demoted primary goes on answering reads, with what it had. The error makes the client leave.
    if string.find(info, 'role:slave', 1, true) then
      error(redis.error_reply('READONLY This server is a replica, and may have missed changes.'))
    end
    local _, last = string.find(info, 'master_replid:', 1, true)
    replicationId = string.sub(info, last + 1, last + 8)
  end
  return replicationId
end

local function isOfEra(loadId, era)
  return string.sub(loadId, 1, #era) == era
end
`;

export const LOOK = defineScript({
  name: 'look',
  companions,
  parameters: [
    'neverStale',
    'token',
    'waiting',
    'distrust',
    'have',
    'unreadable',
    'maxFresh',
    'leadMs',
    'leadPercent',
  ],
  prelude,
  body: `
  local era = currentEra(neverStale)
  local entry, due = false, true
  local stored = have == '' and text('GET', key) or text('GETRANGE', key, '0', '127') or ''
  local state, loadId, life, fresh, build, body = string.match(stored, HEADER)
  local livesFor = state and redis.call('PTTL', key)
  if state and livesFor > 0 and loadId ~= unreadable and isOfEra(loadId, era) then
    local age = life - livesFor
    fresh = math.min(fresh, maxFresh)
    local freshFor = state == 's' and math.min(fresh - age, 0) or fresh - age
    due = freshFor <= math.min(leadMs + leadPercent * build / 100, fresh / 2)
    if freshFor > 0 or (neverStale ~= '1' and state ~= 'n') then
      if have ~= '' and have ~= loadId then stored = redis.call('GET', key) end
      local json = have == loadId and '' or string.sub(stored, body)
      entry = { loadId, state, json, age, freshFor, livesFor, tonumber(build) }
    end
  end

  local mark = neverStale ~= '1' and text('GET', beside(key, 'mark'))
  distrust = distrust == '1'
  if not (due or distrust) then return { entry, mark } end

  local handoff = false
  local waits = waiting == '1' and (distrust or not (entry and entry[5] > 0))
  if waits then
    local fenced = text('GET', beside(key, 'handoff')) or ''
    local state, loadId, _, _, _, body = string.match(fenced, HEADER)
    if state and isOfEra(loadId, era) then handoff = { loadId, state, string.sub(fenced, body) } end
  end

  local lock, cool = beside(key, 'lock'), beside(key, 'cool')
  if token == '' or redis.call('PTTL', lock) >= 0 then
    local holder, flags = readLock(lock)
    if waits then flagLock(lock, flags, 'w') end
    local overtaken = holder and (distrust or string.find(flags, '[ie]') or not isOfEra(holder, era))
    return { entry, mark, handoff, 'held', overtaken and holder or false }
  end

  local failures = tonumber(text('GET', cool)) or 0
  local coolingFor = failures > 0 and redis.call('PTTL', cool) - ${FAILURE_MEMORY} or 0
  if coolingFor > 0 then return { entry, mark, handoff, 'cooling-down', coolingFor } end

  -- No NX: the lock is free, or has no TTL and so is garbage.
  local taken = redis.pcall('SET', lock, era .. token .. ' ', 'PX', '${LOCK_LIFE}')
  if not taken.err then return { entry, mark, handoff, 'granted', era .. token, failures } end
  -- A full Redis fails this call alone. Any other refusal is for the client to act on.
  return string.find(taken.err, 'OOM') and taken or error(taken)
`,
});

/**
 * Replies 1 if the entry is this load's, found and not expired. Its offsets are text, since Redis
 * is slow to format a Lua number.
 */
export const CONFIRM = defineScript({
  name: 'confirm',
  companions: [],
  parameters: ['neverStale', 'loadId', 'lastByte'],
  prelude,
  body: `
  local start = redis.pcall('GETRANGE', key, '0', lastByte)
  return start == 'f ' .. loadId .. ' ' and isOfEra(loadId, currentEra(neverStale))
`,
});

export const RENEW = defineScript({
  name: 'renew',
  companions,
  parameters: ['loadId'],
  prelude,
  body: `
  local lock = beside(key, 'lock')
  if readLock(lock) == loadId then redis.call('PEXPIRE', lock, ${LOCK_LIFE}) end
`,
});

export const SAVE = defineScript({
  name: 'save',
  companions,
  parameters: [
    'neverStale',
    'loadId',
    'state',
    'life',
    'fresh',
    'build',
    'hasCopies',
    'prefix',
    'id',
  ],
  prelude,
  body: `
  local lock = beside(key, 'lock')
  local holder, flags = readLock(lock)
  if holder ~= loadId then return 'fenced' end
  redis.call('DEL', lock, beside(key, 'cool'))

  local function put(under, ttl)
    local header = state .. ' ' .. loadId .. ' ' .. life .. ' ' .. fresh .. ' ' .. build
    redis.call('SET', under, header .. '\\n' .. payload, 'PX', ttl)
  end

  local outcome, expired = 'stored', string.find(flags, 'e')
  if not isOfEra(loadId, currentEra(neverStale)) then
    outcome = 'fenced'
  elseif string.find(flags, 'i') or (expired and state == 'n') then
    outcome = 'fenced'
    put(beside(key, 'handoff'), ${LOCK_LIFE})
  else
    if expired then outcome, state = 'stored-stale', 's' end
    put(key, life)
  end

  if outcome ~= 'fenced' and hasCopies == '1' then
    announce('stored', prefix, id)
  elseif string.find(flags, 'w') then
    announce('released', prefix, id)
  end
  return outcome
`,
});

export const RELEASE = defineScript({
  name: 'release',
  companions,
  parameters: ['loadId', 'failures', 'coolDown', 'prefix', 'id'],
  prelude,
  body: `
  local lock = beside(key, 'lock')
  local holder, flags = readLock(lock)
  -- By its end, so that the token of a look which went unanswered will do.
  if not holder or string.sub(holder, -#loadId) ~= loadId then return end
  redis.call('DEL', lock)
  if failures ~= '0' then
    redis.call('SET', beside(key, 'cool'), failures, 'PX', coolDown + ${FAILURE_MEMORY})
  end
  if string.find(flags, 'w') then announce('released', prefix, id) end
`,
});

/** The lock is flagged but stays held, so that loads never overlap. Replies 1 if it has audiences. */
export const CHANGE = defineScript({
  name: 'change',
  companions: [...companions, 'audiences'],
  parameters: ['change', 'mark', 'markLife', 'isNeighbour', 'broadcast', 'prefix', 'id'],
  prelude,
  body: `
  local lock, audiences = beside(key, 'lock'), beside(key, 'audiences')
  if isNeighbour == '1' and redis.call('EXISTS', key, lock, audiences) == 0 then return 0 end
  local _, flags = readLock(lock)
  if change == 'invalidated' then
    redis.call('DEL', key)
    flagLock(lock, flags, 'i')
    if markLife ~= '0' then redis.call('SET', beside(key, 'mark'), mark, 'PX', markLife) end
  else
    local state = text('GETRANGE', key, 0, 0)
    local found = state == 'f' or state == 's'
    redis.call('DEL', found and beside(key, 'handoff') or key)
    if found then redis.call('SETRANGE', key, 0, 's') end
    flagLock(lock, flags, 'e')
  end
  if broadcast == '1' then announce(change, prefix, id) end
  return redis.call('EXISTS', audiences)
`,
});

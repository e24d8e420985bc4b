/** A Lua function on keys of one cluster slot. One command runs a whole batch of them. */
export interface Operation<Parameters extends readonly string[] = readonly string[]> {
  readonly name: string;
  /** Names its keys, or is `...` for any number. A call may leave out the last ones. It touches no other. */
  readonly keys: readonly string[];
  /** Names its arguments, none of which may hold white space. `line` has them all. */
  readonly parameters: Parameters;
  /** Whether it takes one more argument, `payload`, which may hold anything. */
  readonly hasPayload?: boolean;
  /**
   * A full Redis refuses a script's first write, unless that is a deletion, and then lets the rest
   * through. Most operations must work there, and delete first. Those that must not run apart.
   */
  readonly stopsWhenFull?: boolean;
  readonly body: string;
}

export function defineOperation<const Parameters extends readonly string[]>(
  operation: Operation<Parameters>,
): Operation<Parameters> {
  return operation;
}

/** A stamp outlasts its use by this much, so that most uses need not extend it. */
const STAMP_SLACK = 10_000;

const HELPERS = `
local CHANNEL, ORIGIN, TOKEN, CALLS = ARGV[1], ARGV[2], ARGV[3], ARGV[4]

-- A key of the wrong type reads as "not there".
local function text(...)
  local value = redis.pcall(...)
  if type(value) ~= 'table' then return value end
  return not string.find(value.err, 'WRONGTYPE') and error(value)
end

-- A full Redis fails this call alone. Any other refusal is for the client to act on.
local function refusalIfFull(...)
  local reply = redis.pcall(...)
  return reply.err and (string.find(reply.err, 'OOM') and reply or error(reply))
end

-- No guarantee rests on a broadcast, so one that is refused must not end the script.
local function announce(kind, prefix, id)
  local message = kind .. ' ' .. ORIGIN .. ' ' .. prefix
  redis.pcall('PUBLISH', CHANNEL, id == '*' and message or message .. ' ' .. id)
end

-- A stamp is a token, which starts with ~ if a read made it, then /token once it has been expired.
-- With a life, it is made if need be and lasts at least that long. The namespace's has a lineage.
local function stamp(key, life, lineage)
  local value = text('GET', key)
  local isValid = value and string.find(value, '^[%w_~/-]+$')
  if life == '0' then return isValid and value or '~' .. TOKEN end
  if not isValid then
    value = '~' .. (lineage or '') .. TOKEN
    redis.call('DEL', key)
    redis.call('SET', key, value, 'PX', life + ${STAMP_SLACK})
  elseif redis.call('PTTL', key) < tonumber(life) then
    redis.call('PEXPIRE', key, life + ${STAMP_SLACK})
  end
  return value
end

-- The namespace's stamp, which is replaced if it is behind the one that the caller has seen.
local function namespaceStamp(key, life, lineage, seen)
  local value = stamp(key, life, lineage)
  if value == seen then return value end
  local form = '^(~?([^~/]*)~?(%d*)[^/]*)/?[^/]*/?(%d*)'
  local token, name, generation, count = string.match(value, form)
  local seenToken, seenName, seenGeneration, seenCount = string.match(seen, form)
  local function number(digits) return tonumber(digits) or 0 end
  local isBehind = token == seenToken and number(count) < number(seenCount)
    or token ~= seenToken and name == seenName and number(generation) <= number(seenGeneration)
  if not isBehind then return value end
  redis.call('DEL', key)
  return stamp(key, life, lineage)
end

-- A missing stamp matches nothing, so an invalidation need write one only for near copies to see.
local function restamp(key, kind, life)
  if kind == 'invalidated' then
    redis.call('DEL', key)
    if life ~= '0' then redis.call('SET', key, TOKEN, 'PX', life) end
    return
  end
  local value, left = text('GET', key), redis.call('PTTL', key)
  if not value then return end
  redis.call('DEL', key)
  if left > 0 then redis.call('SET', key, string.match(value, '^[^/]*') .. '/' .. TOKEN, 'PX', left) end
end

local function readHeader(key)
  return string.match(text('GETRANGE', key, '0', '127') or '', '^([fsn]) ([%w_.-]+) %d+ %d+ %d+\\n')
end

local function writeEntry(key, ttl, state, loadId, life, fresh, build, json)
  local header = state .. ' ' .. loadId .. ' ' .. life .. ' ' .. fresh .. ' ' .. build
  redis.call('SET', key, header .. '\\n' .. json, 'PX', ttl)
end

-- An entry's TTL. One with a deadline loses the time that it took to get here, which is told by a
-- timer: a key that had 'timerLeft' ms to live when the entry's life began.
local function lifeLeft(life, timer, timerLeft)
  if timerLeft == '' then return tonumber(life) end
  return life - math.max(0, timerLeft - redis.call('PTTL', timer))
end

local function readLock(lock)
  return string.match(text('GET', lock) or '', '^(%S+) (%l*)$')
end

-- The lock's flags, if it is this load's or has lapsed with nobody taking over and no change since.
local function flagsIfOwn(lock, claim, loadId)
  local holder, flags = readLock(lock)
  if holder then return holder == loadId and flags end
  return text('GET', claim) == loadId and 'w'
end
`;

/**
 * The one script. `KEYS` has each call's keys in turn. `CALLS` has a line for each call, with its
 * operation, its number of keys and its arguments. The payloads follow. The replies end in `TOKEN`,
 * which tells them from another command's.
 */
export function compile(operations: readonly Operation[]): string {
  const functions = operations.map(({ name, keys, parameters, hasPayload, body }) => {
    const pattern = parameters.map(() => '(%S*) ').join('');
    return `
function operations.${name}(${['line', ...keys].join(', ')})
  ${parameters.length > 0 ? `local ${parameters.join(', ')} = string.match(line, '${pattern}')` : ''}
  ${hasPayload ? 'payloads = payloads + 1; local payload = ARGV[4 + payloads]' : ''}${body}end`;
  });
  return `${HELPERS}
local operations, replies, used, payloads = {}, {}, 0, 0
${functions.join('\n')}

for name, count, line in string.gmatch(CALLS, '(%a+) (%d+) ([^\\n]*)\\n') do
  replies[#replies + 1] = operations[name](line, unpack(KEYS, used + 1, used + count)) or false
  used = used + count
end
replies[#replies + 1] = TOKEN
return replies`;
}

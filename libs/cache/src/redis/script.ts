/** Lua that handles one key, wrapped so that a single command runs it for a whole batch. */
export interface Script<Parameters extends readonly string[] = readonly string[]> {
  readonly name: string;
  /** The keys that it uses beside its own, named as for `beside`. */
  readonly companions: readonly string[];
  /** Its arguments, none of which may hold white space. */
  readonly parameters: Parameters;
  readonly lua: string;
}

interface ScriptParts<Parameters extends readonly string[]> extends Omit<
  Script<Parameters>,
  'lua'
> {
  /** Runs once for the batch. */
  readonly prelude?: string;
  /** Runs for each call, with `key`, the parameters and `payload` in scope. It returns the reply. */
  readonly body: string;
}

/** Braces put a companion in its key's cluster slot. */
export function beside(key: string, name: string): string {
  return `{${key}}:${name}`;
}

/*
 * Redis refuses a script's first write when it is full, unless that write is a deletion, and then
 * lets the rest through. So a script that must work on a full Redis deletes before it writes.
 */
const HELPERS = `
local CHANNEL, ORIGIN, CALLS = ARGV[1], ARGV[2], ARGV[3]

local function beside(key, name)
  return '{' .. key .. '}:' .. name
end

-- A key of the wrong type makes pcall return a table, which reads as "not there".
local function text(...)
  local value = redis.pcall(...)
  return type(value) == 'string' and value
end

-- No guarantee rests on a broadcast, so one that is refused must not end the script.
local function announce(news, prefix, id)
  redis.pcall('PUBLISH', CHANNEL, news .. ' ' .. ORIGIN .. ' ' .. prefix .. ' ' .. id)
end

local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end
`;

/** `KEYS` has each call's key. `ARGV` has a line of arguments for each, and then their payloads. */
export function defineScript<const Parameters extends readonly string[]>(
  parts: ScriptParts<Parameters>,
): Script<Parameters> {
  const { name, companions, parameters, prelude = '', body } = parts;
  const names = parameters.join(', ');
  const line = parameters.map(() => '(%S*) ').join('');
  const lua = `${HELPERS}${prelude}
local function run(key, payload, ${names})${body}end

local replies = {}
for ${names} in string.gmatch(CALLS, '${line}\\n') do
  local index = #replies + 1
  replies[index] = run(KEYS[index], ARGV[3 + index], ${names}) or false
end
return replies`;
  return { name, companions, parameters, lua };
}

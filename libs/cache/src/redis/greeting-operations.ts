import { defineOperation } from './script.js';

/** Pings keep the namespace's stamp alive, so that an idle cache keeps its identity. */
const STAMP_LIFE = 60_000;

/** Uses each command that reads and writes depend on. */
export const PROBE = defineOperation({
  name: 'probe',
  keys: ['key'],
  parameters: [],
  body: `
  redis.call('DEL', key)
  for _, call in ipairs({ { 'SET', '' }, { 'PEXPIRE', '1000' }, { 'APPEND', '-' }, { 'SETRANGE', '0', '-' },
    { 'GETRANGE', '0', '0' }, { 'GET' }, { 'EXISTS' }, { 'PTTL' }, { 'DEL' } }) do
    redis.call(call[1], key, unpack(call, 2))
  end
`,
});

/** Gives the namespace's stamp, and counts a change in it if `isChange`. See `Lineage`. */
export const NAMESPACE_STAMP = defineOperation({
  name: 'lineage',
  keys: ['key'],
  parameters: ['lineage', 'seen', 'isChange'],
  body: `
  local value = namespaceStamp(key, '${STAMP_LIFE}', lineage, seen)
  if isChange == '0' then return value end
  local token, expiry, changes = string.match(value, '^([^/]*)/?([^/]*)/?(%d*)')
  local life = redis.call('PTTL', key)
  value = token .. '/' .. expiry .. '/' .. ((tonumber(changes) or 0) + 1)
  redis.call('DEL', key)
  redis.call('SET', key, value, 'PX', life)
  return value
`,
});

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

/** Raises the count in the namespace's stamp, and gives the stamp. See `Lineage`. */
export const NAMESPACE_STAMP = defineOperation({
  name: 'lineage',
  keys: ['key'],
  parameters: ['lineage', 'seen'],
  body: `
  local value = namespaceStamp(key, '${STAMP_LIFE}', lineage, seen)
  local token, expiry, count = string.match(value, '^([^/]*)/?([^/]*)/?(%d*)')
  local life = redis.call('PTTL', key)
  value = token .. '/' .. expiry .. '/' .. ((tonumber(count) or 0) + 1)
  redis.call('DEL', key)
  redis.call('SET', key, value, 'PX', life)
  return value
`,
});

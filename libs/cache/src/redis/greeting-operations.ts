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

/** Gives the namespace's stamp without its expiry, making it anew if it is missing or `unwanted`. */
export const NAMESPACE_STAMP = defineOperation({
  name: 'namespaceStamp',
  keys: ['key'],
  parameters: ['lineage', 'unwanted'],
  body: `
  if unwanted ~= '' and string.match(text('GET', key) or '', '^[^/]*') == unwanted then redis.call('DEL', key) end
  return (string.match(stamp(key, '${STAMP_LIFE}', lineage), '^[^/]*'))
`,
});

import type { Field } from '../records/table-sql.js';
import type { Target } from './targets.js';

// Only the tables' own names are written into these. The file's text comes as parameters.

/**
 * Selects the line, column and cause of each repeated key and unknown reference. `$1` has the
 * file's names for the key and then the references, and `$2` is the advice for a repeat.
 */
export function faultsSql({ name, table }: Target, mustExist = false): string {
  const { key, fields } = table;
  const absent = (
    field: string,
    at: number,
    from: string,
    column: string,
    advice: string,
  ): string => `
    SELECT line, ($1::text[])[${at}], format('"%s" is not among the ${from}. ${advice}', "${field}")
    FROM staged WHERE "${field}" IS NOT NULL AND NOT EXISTS (
      SELECT FROM ${from} AS parent WHERE parent.${column} = staged."${field}")`;
  const repeats = `
    SELECT line, ($1::text[])[1], format('"%s" repeats that of line %s%s', id, earlier, $2::text)
    FROM (
      SELECT line, "${key}" AS id, lag(line) OVER (PARTITION BY "${key}" ORDER BY line) AS earlier
      FROM staged
    ) AS keys WHERE earlier IS NOT NULL`;
  const unknown = fields
    .flatMap(({ field, references }) => (references ? { field, ...references } : []))
    .map((to, at) => absent(to.field, at + 2, to.table, to.column, 'Import those first'));
  if (mustExist) unknown.push(absent(key, 1, name, key, 'To create it, leave out --update'));
  return [repeats, ...unknown].join(' UNION ALL ');
}

/**
 * Counts the items that are new, changed and unchanged, and tells whether any could move a ranking. A
 * field that is left out changes nothing.
 */
export function changesSql({ name: tableName, table: { key, fields }, rankedBy }: Target): string {
  const differs = ({ field, name, type }: Field): string => {
    // `json` has no equality, so its text is compared, as in a write.
    const as = type === 'json' ? 'text' : type;
    return `(item->'${field}' IS NOT NULL
      AND (item->>'${field}')::${as} IS DISTINCT FROM stored.${name}::${as})`;
  };
  const moves = fields.filter(({ field }) => rankedBy.includes(field)).map(differs);
  const counts = ['new', 'changed', 'unchanged'].map(
    (kind) => `count(*) FILTER (WHERE kind = '${kind}')::integer AS "${kind}"`,
  );
  return `
    SELECT ${counts.join(', ')}, coalesce(bool_or(moves), false) AS reranks FROM (
      SELECT CASE WHEN stored.${key} IS NULL THEN 'new'
        WHEN ${fields.map(differs).join(' OR ')} THEN 'changed' ELSE 'unchanged' END AS kind,
        ${moves.join(' OR ') || 'false'} AS moves
      FROM staged LEFT JOIN ${tableName} AS stored ON stored.${key} = staged."${key}"
      OFFSET 0
    ) AS kinds`;
}

import { applies } from '../records/clock-sql.js';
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

/** Selects each item with its `kind`, and whether it `moves` a ranking. A field left out changes nothing. */
function kindsSql({ name: tableName, table: { key, fields, clock }, rankedBy }: Target): string {
  const differs = ({ field, name, type }: Field): string => {
    // `json` has no equality, so its text is compared, as in a write.
    const as = type === 'json' ? 'text' : type;
    return `(item->'${field}' IS NOT NULL
      AND (item->>'${field}')::${as} IS DISTINCT FROM stored.${name}::${as})`;
  };
  const data = fields.filter((field) => field !== clock && field.field !== key);
  const moves = fields.filter(({ field }) => rankedBy.includes(field)).map(differs);
  const times = clock && {
    given: `(item->>'${clock.field}')::timestamptz`,
    stored: `stored.${clock.name}`,
  };
  return `
    SELECT line, staged."${key}" AS key, item,
      CASE WHEN stored.${key} IS NULL THEN 'new'
        WHEN NOT (${data.map(differs).join(' OR ')}) THEN 'unchanged'
        WHEN ${times ? applies('import', times) : 'true'} THEN 'changed' ELSE 'skipped' END AS kind,
      ${moves.join(' OR ') || 'false'} AS moves
    FROM staged LEFT JOIN ${tableName} AS stored ON stored.${key} = staged."${key}"
    OFFSET 0`;
}

export function countsSql(target: Target): string {
  const counts = ['new', 'changed', 'unchanged', 'skipped'].map(
    (kind) => `count(*) FILTER (WHERE kind = '${kind}')::integer AS "${kind}"`,
  );
  return `
    SELECT ${counts.join(', ')}, coalesce(bool_or(moves AND kind <> 'skipped'), false) AS reranks
    FROM (${kindsSql(target)}) AS kinds`;
}

/** What is to be written, in key order. An unchanged record is not even locked. A missing one has no item. */
export function writesSql(target: Target): string {
  return `
    SELECT line, key, item FROM (${kindsSql(target)}) AS kinds WHERE kind IN ('new', 'changed')
    UNION ALL SELECT 0, id, NULL FROM missing
    ORDER BY key`;
}

/** In both of these, `$1` is when the export was made, or NULL. */
const MAY_BE_ARCHIVED = `status = 'active' AND ${applies('import', { given: '$1::timestamptz', stored: 'updated_at' })}`;

export const FIND_MISSING = `
  WITH found AS (
    INSERT INTO missing SELECT id FROM listings
    WHERE ${MAY_BE_ARCHIVED} AND NOT EXISTS (SELECT FROM staged WHERE staged.id = listings.id)
      AND NOT EXISTS (SELECT FROM refused WHERE refused.key = listings.id)
    RETURNING id
  )
  SELECT (SELECT count(*) FROM found)::integer AS count,
    (SELECT count(*) FROM listings WHERE status = 'active')::integer AS among,
    ARRAY(SELECT id FROM found ORDER BY id LIMIT 20) AS "firstIds"`;

export const ARCHIVE = `
  UPDATE listings SET status = 'archived' WHERE id = ANY ($2) AND ${MAY_BE_ARCHIVED} RETURNING true`;

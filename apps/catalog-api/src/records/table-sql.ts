/** Where one field of a record is stored. Names go into SQL as they are, so they are constants. */
export interface Column {
  name: string;
  type: 'text' | 'boolean' | 'integer' | 'bigint' | 'timestamptz' | 'json';
  /** Makes the field optional: a new row gets this value, and an existing row keeps its own. */
  initial?: string | boolean | null | Record<string, never>;
  references?: { table: string; column: string };
}

export interface Field extends Column {
  field: string;
}

export function isOptional({ initial }: Column): boolean {
  return initial !== undefined;
}

/** The select list that makes a record of a row. */
function outputs(fields: readonly Field[]): string {
  // The driver gives a bigint as a string. The schemas keep these within a double's integers.
  return fields
    .map(({ field, name, type }) => `${name}${type === 'bigint' ? '::float8' : ''} AS "${field}"`)
    .join(', ');
}

/** A row of one value for each field, which can be compared. `json` has no equality, so its text is. */
function comparable(fields: readonly Field[], valueOf: (field: Field) => string): string {
  const values = fields.map((field) => valueOf(field) + (field.type === 'json' ? '::text' : ''));
  return `ROW(${values.join(', ')})`;
}

/** Defines `batch`, from one array of values for each field. `place` counts from 1. */
function batchOfArrays(fields: readonly Field[]): string {
  const columns = fields.map(({ name }) => name).join(', ');
  const arrays = fields.map(({ type }, at) => `$${at + 1}::${type}[]`).join(', ');
  return `batch AS (SELECT * FROM unnest(${arrays}) WITH ORDINALITY AS item (${columns}, place))`;
}

/** Defines `unknown`: the references in `batch` that lead nowhere. It locks the rows of the others. */
function unknownReferences(fields: readonly Field[]): string {
  const lookups = fields.flatMap(({ field, name, references }) =>
    references
      ? `SELECT place, '${field}', batch.${name} FROM batch
         WHERE batch.${name} IS NOT NULL AND NOT EXISTS (
           SELECT FROM ${references.table} AS parent
           WHERE parent.${references.column} = batch.${name} FOR KEY SHARE)`
      : [],
  );
  return `unknown (place, field, value) AS (
    ${lookups.join(' UNION ALL ') || `SELECT 0, '', '' WHERE false`}
  )`;
}

/** Selects the record whose key is `$1`. */
export function selectSql(table: string, key: string, fields: readonly Field[]): string {
  return `SELECT ${outputs(fields)} FROM ${table} WHERE ${key} = $1`;
}

export function selectManySql(table: string, key: string, fields: readonly Field[]): string {
  return `SELECT ${outputs(fields)} FROM ${table} WHERE ${key} = ANY ($1)`;
}

/**
 * Sets the `changed` fields, from `$2` on, of the record whose key is `$1`. Its one row has the new
 * `record`, or else the `unknown` references that prevented it, or neither if there is no record.
 *
 * It is one statement so that the row is not locked while a reply travels to a busy pod and back,
 * which would limit how often one listing can be written.
 */
export function patchSql(
  table: string,
  key: string,
  fields: readonly Field[],
  changed: readonly Field[],
): string {
  const values = changed.map(({ name, type }, at) => `$${at + 2}::${type} AS ${name}`).join(', ');
  const columns = changed.map(({ name }) => name).join(', ');
  return `
    WITH batch AS (SELECT ${values}, 1 AS place), ${unknownReferences(changed)}, written AS (
      UPDATE ${table} SET (${columns}) = (SELECT ${columns} FROM batch)
      WHERE ${key} = $1 AND NOT EXISTS (SELECT FROM unknown)
      RETURNING ${outputs(fields)}
    )
    SELECT (SELECT to_json(written) FROM written) AS record,
      (SELECT json_agg(unknown ORDER BY field) FROM unknown
       WHERE EXISTS (SELECT FROM ${table} WHERE ${key} = $1)) AS unknown`;
}

/**
 * Changes a batch of records in one statement, or writes nothing and returns its unknown keys and
 * references. The parameters are one array of values per field, with NULL for one that is left out.
 *
 * - Rows are locked as an upsert locks them: in key order, and without keeping out new references.
 * - `stored` is the latest row, read under its lock. The statement's snapshot may be older, so it
 *   decides neither the value that a field keeps, nor whether a row would change.
 */
export function patchManySql(table: string, key: string, fields: readonly Field[]): string {
  const keyAt = fields.findIndex(({ name }) => name === key);
  const updated = fields.filter(({ name }) => name !== key);
  const next = ({ name }: Field): string => `coalesce(batch.${name}, stored.${name})`;

  return `
    WITH ${batchOfArrays(fields)}, ${unknownReferences(fields)}, stored AS (
      SELECT * FROM ${table} WHERE ${key} = ANY ($${keyAt + 1}::text[])
      ORDER BY ${key} FOR NO KEY UPDATE
    ), faults AS (
      SELECT place, '${fields[keyAt]!.field}' AS field, ${key} AS value
      FROM batch WHERE ${key} NOT IN (SELECT ${key} FROM stored)
      UNION ALL TABLE unknown
    ), written AS (
      UPDATE ${table} AS target
      SET (${updated.map(({ name }) => name).join(', ')}) = ROW(${updated.map(next).join(', ')})
      FROM batch JOIN stored ON stored.${key} = batch.${key}
      WHERE target.${key} = stored.${key} AND NOT EXISTS (SELECT FROM faults)
        AND ${comparable(updated, ({ name }) => `stored.${name}`)}
          IS DISTINCT FROM ${comparable(updated, next)}
    )
    SELECT place::integer - 1 AS index, field, value FROM faults ORDER BY place, field`;
}

/**
 * Upserts a batch in one statement, or writes nothing and returns its unknown references.
 *
 * The parameters are one array of values per field, then one array per optional field with the
 * keys of the items that leave it out.
 *
 * - Rows are locked in key order, so batches that overlap queue up and cannot deadlock. The locks
 *   on referenced rows conflict only with deletes, so neither can batches for different tables.
 * - `stored` is the latest row, read under its lock, so keeping a value loses no concurrent write.
 * - A row that would not change is not rewritten, and fires no row trigger for an update.
 */
export function upsertSql(table: string, key: string, fields: readonly Field[]): string {
  const columns = fields.map(({ name }) => name).join(', ');
  const optional = fields.filter(isOptional);
  const updated = fields.filter(({ name }) => name !== key);
  const next = (field: Field): string => {
    const { name } = field;
    if (!isOptional(field)) return `excluded.${name}`;
    const omitting = `$${fields.length + optional.indexOf(field) + 1}::text[]`;
    return `CASE WHEN stored.${key} = ANY(${omitting}) THEN stored.${name} ELSE excluded.${name} END`;
  };

  return `
    WITH ${batchOfArrays(fields)}, ${unknownReferences(fields)}, written AS (
      INSERT INTO ${table} AS stored (${columns})
      SELECT ${columns} FROM batch WHERE NOT EXISTS (SELECT FROM unknown)
      ORDER BY ${key} COLLATE "C"
      ON CONFLICT (${key}) DO UPDATE
      SET (${updated.map(({ name }) => name).join(', ')}) = ROW(${updated.map(next).join(', ')})
      WHERE ${comparable(updated, ({ name }) => `stored.${name}`)}
        IS DISTINCT FROM ${comparable(updated, next)}
    )
    SELECT place::integer - 1 AS index, field, value FROM unknown ORDER BY place, field`;
}

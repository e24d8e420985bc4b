import { applies, nextTime, type Times, type Writer } from './clock-sql.js';

/** Where one field of a record is stored. Names go into SQL as they are, so they are constants. */
export interface Column {
  name: string;
  type: 'text' | 'boolean' | 'integer' | 'bigint' | 'timestamptz' | 'json';
  /** Makes the field optional: a new row gets this value, and an existing row keeps its own. */
  initial?: string | boolean | null | Record<string, never>;
  references?: { table: string; column: string };
  /** It says when the record's source changed it. An older write is skipped whole. */
  isClock?: boolean;
}

export interface Field extends Column {
  field: string;
}

export function isOptional({ initial }: Column): boolean {
  return initial !== undefined;
}

/** Whether a write can set it to null. A clock that is given as null is taken as left out. */
export function isClearable({ initial, isClock }: Column): boolean {
  return initial === null && !isClock;
}

/** The select list that makes a record of a row. */
function outputs(fields: readonly Field[]): string {
  const output = ({ name, type }: Field): string => {
    // The driver gives a bigint as a string. The schemas keep these within a double's integers.
    if (type === 'bigint') return `${name}::float8`;
    // A `Date` would lose the microseconds.
    if (type !== 'timestamptz') return name;
    return `to_char(${name} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')`;
  };
  return fields.map((field) => `${output(field)} AS "${field.field}"`).join(', ');
}

/** A row of one value for each field, which can be compared. `json` has no equality, so its text is. */
function comparable(fields: readonly Field[], valueOf: (field: Field) => string): string {
  const values = fields.map((field) => valueOf(field) + (field.type === 'json' ? '::text' : ''));
  return `ROW(${values.join(', ')})`;
}

/**
 * What an update of the row `stored` sets, and the condition for it.
 * @param next SQL for a field's new value. For the clock, it is the time given, or NULL.
 */
function change(
  fields: readonly Field[],
  writer: Writer,
  next: (field: Field) => string,
): { set: string; when: string } {
  const timesOf = (clock: Field): Times => ({ given: next(clock), stored: `stored.${clock.name}` });
  const values = fields.map((each) =>
    each.isClock ? nextTime(writer, timesOf(each)) : next(each),
  );
  const set = `(${fields.map(({ name }) => name).join(', ')}) = ROW(${values.join(', ')})`;

  const data = fields.filter(({ isClock }) => !isClock);
  const differs = `${comparable(data, ({ name }) => `stored.${name}`)} IS DISTINCT FROM ${comparable(data, next)}`;
  const clock = fields.find(({ isClock }) => isClock);
  if (!clock) return { set, when: differs };
  const isInTime = applies(writer, timesOf(clock));
  return { set, when: writer === 'api' ? isInTime : `${isInTime} AND ${differs}` };
}

/** A batch's one row: the faults that prevented it, if any, and how many rows it wrote. */
const outcome = (faults: string): string => `
  SELECT (SELECT count(*) FROM written)::integer AS written,
    (SELECT json_agg(fault ORDER BY index, field) FROM (
      SELECT place - 1 AS index, field, value FROM ${faults}) AS fault) AS faults`;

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
 * `record`, or else the `unknown` references that prevented it, or neither if there is no record or
 * a newer one.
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
  const updated = fields.filter((field) => field.isClock || changed.includes(field));
  const { set, when } = change(updated, 'api', (field) =>
    changed.includes(field) ? `(SELECT ${field.name} FROM batch)` : 'NULL::timestamptz',
  );
  const isInTime = fields.some(({ isClock }) => isClock) ? when : 'true';
  return `
    WITH batch AS (SELECT ${values}, 1 AS place), ${unknownReferences(changed)}, written AS (
      UPDATE ${table} AS stored SET ${set}
      WHERE ${key} = $1 AND ${isInTime} AND NOT EXISTS (SELECT FROM unknown)
      RETURNING ${outputs(fields)}
    )
    SELECT (SELECT to_json(written) FROM written) AS record,
      (SELECT json_agg(unknown ORDER BY field) FROM unknown
       WHERE EXISTS (SELECT FROM ${table} WHERE ${key} = $1)) AS unknown`;
}

/**
 * Changes a batch of records in one statement, or writes nothing and returns its unknown keys and
 * references. The parameters are one array of values per field, with NULL for one that is left out,
 * then one array per clearable field with the keys of the items that clear it.
 *
 * - Rows are locked as an upsert locks them: in key order, and without keeping out new references.
 * - `stored` is the latest row, read under its lock. The statement's snapshot may be older, so it
 *   decides neither the value that a field keeps, nor whether a row would change.
 */
export function patchManySql(
  table: string,
  key: string,
  fields: readonly Field[],
  writer: Writer,
): string {
  const keyAt = fields.findIndex(({ name }) => name === key);
  const updated = fields.filter(({ name }) => name !== key);
  const clearable = fields.filter(isClearable);
  const { set, when } = change(updated, writer, (field) => {
    const { name } = field;
    const given = field.isClock ? `batch.${name}` : `coalesce(batch.${name}, stored.${name})`;
    if (!isClearable(field)) return given;
    const clearing = `$${fields.length + clearable.indexOf(field) + 1}::text[]`;
    return `CASE WHEN stored.${key} <> ALL(${clearing}) THEN ${given} END`;
  });

  return `
    WITH ${batchOfArrays(fields)}, ${unknownReferences(fields)}, stored AS (
      SELECT * FROM ${table} WHERE ${key} = ANY ($${keyAt + 1}::text[])
      ORDER BY ${key} FOR NO KEY UPDATE
    ), faults AS (
      SELECT place, '${fields[keyAt]!.field}' AS field, ${key} AS value
      FROM batch WHERE ${key} NOT IN (SELECT ${key} FROM stored)
      UNION ALL TABLE unknown
    ), written AS (
      UPDATE ${table} AS target SET ${set}
      FROM batch JOIN stored ON stored.${key} = batch.${key}
      WHERE target.${key} = stored.${key} AND NOT EXISTS (SELECT FROM faults) AND ${when}
      RETURNING true
    ) ${outcome('faults')}`;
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
 * - A row that would not change is not rewritten, unless its clock is to move on.
 */
export function upsertSql(
  table: string,
  key: string,
  fields: readonly Field[],
  writer: Writer,
): string {
  const columns = fields.map(({ name }) => name).join(', ');
  const optional = fields.filter(isOptional);
  const updated = fields.filter(({ name }) => name !== key);
  const inserted = fields.map(({ name, isClock }) =>
    isClock ? nextTime(writer, { given: name, stored: 'NULL' }) : name,
  );
  const { set, when } = change(updated, writer, (field) => {
    const { name } = field;
    if (!isOptional(field)) return `excluded.${name}`;
    const omitting = `$${fields.length + optional.indexOf(field) + 1}::text[]`;
    const otherwise = field.isClock ? 'NULL' : `stored.${name}`;
    return `CASE WHEN stored.${key} = ANY(${omitting}) THEN ${otherwise} ELSE excluded.${name} END`;
  });

  return `
    WITH ${batchOfArrays(fields)}, ${unknownReferences(fields)}, written AS (
      INSERT INTO ${table} AS stored (${columns})
      SELECT ${inserted.join(', ')} FROM batch WHERE NOT EXISTS (SELECT FROM unknown)
      ORDER BY ${key} COLLATE "C"
      ON CONFLICT (${key}) DO UPDATE SET ${set} WHERE ${when}
      RETURNING true
    ) ${outcome('unknown')}`;
}

import type { Queryable, QueryOptions } from '../database/database.js';
import { sqlState } from '../database/errors.js';
import {
  type Column,
  type Field,
  isOptional,
  patchManySql,
  patchSql,
  selectManySql,
  selectSql,
  upsertSql,
} from './table-sql.js';

const READ: QueryOptions = { isRead: true };
const WRITE: QueryOptions = { isWrite: true };
const FOREIGN_KEY_VIOLATION = '23503';

interface Reference {
  field: string;
  value: string;
}

export interface UnknownReference {
  /** The item's place in its batch. A change to one record has none. */
  index?: number;
  field: string;
  detail: string;
}

/** Some items refer to records that do not exist, so nothing was written. */
export class UnknownReferencesError extends Error {
  override readonly name = 'UnknownReferencesError';

  constructor(readonly references: readonly UnknownReference[]) {
    super('Some fields refer to records that do not exist');
  }
}

/** Listings refer to this seller or category, so it was not deleted. */
export class StillReferencedError extends Error {
  override readonly name = 'StillReferencedError';

  constructor(key: string) {
    super(`"${key}" still has listings, active or archived. Delete or move them first.`);
  }
}

export interface TableDefinition<Item> {
  name: string;
  key: keyof Item & string;
  columns: Record<keyof Item, Column>;
}

/** Maps one kind of record to its table. */
export class Table<Item extends Record<string, unknown>> {
  readonly key: keyof Item & string;
  readonly fields: readonly Field[];
  private readonly sql: Record<'select' | 'selectMany' | 'upsert' | 'patchMany' | 'delete', string>;
  private readonly patchSql: (changed: readonly Field[]) => string;

  constructor({ name, key, columns }: TableDefinition<Item>) {
    const keyColumn = columns[key].name;
    this.key = key;
    this.fields = Object.entries<Column>(columns).map(([field, column]) => ({ field, ...column }));
    this.sql = {
      select: selectSql(name, keyColumn, this.fields),
      selectMany: selectManySql(name, keyColumn, this.fields),
      upsert: upsertSql(name, keyColumn, this.fields),
      patchMany: patchManySql(name, keyColumn, this.fields),
      delete: `DELETE FROM ${name} WHERE ${keyColumn} = $1 RETURNING true`,
    };
    this.patchSql = (changed) => patchSql(name, keyColumn, this.fields, changed);
  }

  async find(database: Queryable, key: string): Promise<Required<Item> | undefined> {
    const [record] = await database.query<Required<Item>>(this.sql.select, [key], READ);
    return record;
  }

  /** Those that exist, in any order. */
  findMany(database: Queryable, keys: readonly string[]): Promise<Required<Item>[]> {
    return database.query(this.sql.selectMany, [keys], READ);
  }

  /**
   * Writes all the items, whose keys must differ, or throws `UnknownReferencesError` and writes
   * none. That error leaves a surrounding transaction usable.
   */
  async upsert(database: Queryable, items: readonly Item[]): Promise<{ written: number }> {
    const values = this.fields.map(({ field, initial }) =>
      items.map((item) => (item[field] === undefined ? initial : item[field])),
    );
    const omitting = this.fields
      .filter(isOptional)
      .map(({ field }) =>
        items.filter((item) => item[field] === undefined).map((item) => item[this.key]),
      );
    await writeBatch(database, this.sql.upsert, [...values, ...omitting]);
    return { written: items.length };
  }

  /**
   * Changes the given fields of the items, whose keys must differ. If a key or a reference is
   * unknown, it throws `UnknownReferencesError` and changes none. It cannot set a field to null.
   */
  async patchMany(
    database: Queryable,
    items: readonly { [Name in keyof Item]?: NonNullable<Item[Name]> }[],
  ): Promise<{ written: number }> {
    const values = this.fields.map(({ field }) => items.map((item) => item[field]));
    await writeBatch(database, this.sql.patchMany, values);
    return { written: items.length };
  }

  /** Changes the given fields and no others, and returns the record, if there is one. */
  async patch(
    database: Queryable,
    key: string,
    changes: Partial<Item>,
  ): Promise<Required<Item> | undefined> {
    const changed = this.fields.filter(({ field }) => changes[field] !== undefined);
    if (changed.length === 0) return this.find(database, key);
    const [outcome] = await database.query<{
      record: Required<Item> | null;
      unknown: Reference[] | null;
    }>(this.patchSql(changed), [key, ...changed.map(({ field }) => changes[field])], WRITE);
    if (outcome?.unknown) throw new UnknownReferencesError(outcome.unknown.map(describe));
    return outcome?.record ?? undefined;
  }

  /** Resolves to whether there was such a record, or throws `StillReferencedError`. */
  async delete(database: Queryable, key: string): Promise<boolean> {
    try {
      return (await database.query(this.sql.delete, [key], WRITE)).length > 0;
    } catch (error) {
      throw sqlState(error) === FOREIGN_KEY_VIOLATION ? new StillReferencedError(key) : error;
    }
  }
}

/** Runs a statement whose rows are the reasons why it wrote nothing. */
async function writeBatch(database: Queryable, sql: string, params: unknown[][]): Promise<void> {
  const rows = await database.query<Reference & { index: number }>(sql, params, WRITE);
  if (rows.length === 0) return;
  throw new UnknownReferencesError(rows.map((row) => ({ index: row.index, ...describe(row) })));
}

function describe({ field, value }: Reference): UnknownReference {
  return { field, detail: `refers to "${value}", which does not exist` };
}

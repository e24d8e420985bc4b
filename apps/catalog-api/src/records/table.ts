import type { Queryable, QueryOptions } from '../database/database.js';
import {
  type Column,
  type Field,
  isOptional,
  patchSql,
  selectManySql,
  selectSql,
  upsertSql,
} from './table-sql.js';

const READ: QueryOptions = { isRead: true };
const WRITE: QueryOptions = { isWrite: true };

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

export interface TableDefinition<Item> {
  name: string;
  key: keyof Item & string;
  columns: Record<keyof Item, Column>;
}

/** Maps one kind of record to its table. */
export class Table<Item extends Record<string, unknown>> {
  readonly key: keyof Item & string;
  readonly fields: readonly Field[];
  private readonly sql: Record<'select' | 'selectMany' | 'upsert' | 'delete', string>;
  private readonly patchSql: (changed: readonly Field[]) => string;

  constructor({ name, key, columns }: TableDefinition<Item>) {
    const keyColumn = columns[key].name;
    this.key = key;
    this.fields = Object.entries<Column>(columns).map(([field, column]) => ({ field, ...column }));
    this.sql = {
      select: selectSql(name, keyColumn, this.fields),
      selectMany: selectManySql(name, keyColumn, this.fields),
      upsert: upsertSql(name, keyColumn, this.fields),
      delete: `DELETE FROM ${name} WHERE ${keyColumn} = $1`,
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
    const unknown = await this.write(database, items);
    if (unknown.length > 0) throw new UnknownReferencesError(unknown);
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

  async delete(database: Queryable, key: string): Promise<void> {
    await database.query(this.sql.delete, [key], WRITE);
  }

  private async write(database: Queryable, items: readonly Item[]): Promise<UnknownReference[]> {
    const values = this.fields.map(({ field, initial }) =>
      items.map((item) => (item[field] === undefined ? initial : item[field])),
    );
    const omitting = this.fields
      .filter(isOptional)
      .map(({ field }) =>
        items.filter((item) => item[field] === undefined).map((item) => item[this.key]),
      );
    const rows = await database.query<Reference & { index: number }>(
      this.sql.upsert,
      [...values, ...omitting],
      WRITE,
    );
    return rows.map((row) => ({ index: row.index, ...describe(row) }));
  }
}

function describe({ field, value }: Reference): UnknownReference {
  return { field, detail: `refers to "${value}", which does not exist` };
}

import type { Queryable, QueryOptions } from '../database/database.js';
import { sqlState } from '../database/errors.js';
import type { Written } from './batch.js';
import type { Writer } from './clock-sql.js';
import {
  type Column,
  type Field,
  isClearable,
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
  readonly clock: Field | undefined;
  private readonly sql: Record<'select' | 'selectMany' | 'delete', string>;
  private readonly batchSql: Record<Writer, Record<'upsert' | 'patchMany', string>>;
  private readonly patchSql: (changed: readonly Field[]) => string;

  constructor({ name, key, columns }: TableDefinition<Item>) {
    const keyColumn = columns[key].name;
    this.key = key;
    this.fields = Object.entries<Column>(columns).map(([field, column]) => ({ field, ...column }));
    this.sql = {
      select: selectSql(name, keyColumn, this.fields),
      selectMany: selectManySql(name, keyColumn, this.fields),
      delete: `DELETE FROM ${name} WHERE ${keyColumn} = $1 RETURNING true`,
    };
    const batchSql = (writer: Writer): Record<'upsert' | 'patchMany', string> => ({
      upsert: upsertSql(name, keyColumn, this.fields, writer),
      patchMany: patchManySql(name, keyColumn, this.fields, writer),
    });
    this.batchSql = { api: batchSql('api'), import: batchSql('import') };
    this.clock = this.fields.find(({ isClock }) => isClock);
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
  upsert(database: Queryable, items: readonly Item[], writer: Writer = 'api'): Promise<Written> {
    const values = this.fields.map(({ field, initial }) =>
      items.map((item) => (item[field] === undefined ? initial : item[field])),
    );
    const omitting = this.fields
      .filter(isOptional)
      .map(({ field, isClock }) =>
        this.keysOf(items, (item) => item[field] === undefined || (!!isClock && !item[field])),
      );
    return this.writeBatch(database, this.batchSql[writer].upsert, [...values, ...omitting]);
  }

  /**
   * Changes the given fields of the items, whose keys must differ. If a key or a reference is
   * unknown, it throws `UnknownReferencesError` and changes none.
   */
  patchMany(
    database: Queryable,
    items: readonly Partial<Item>[],
    writer: Writer = 'api',
  ): Promise<Written> {
    const values = this.fields.map(({ field }) => items.map((item) => item[field]));
    const clearing = this.fields
      .filter(isClearable)
      .map(({ field }) => this.keysOf(items, (item) => item[field] === null));
    return this.writeBatch(database, this.batchSql[writer].patchMany, [...values, ...clearing]);
  }

  /** Changes the given fields and no others, and returns the record, if there is one. */
  async patch(
    database: Queryable,
    key: string,
    changes: Partial<Item>,
  ): Promise<(Required<Item> & Pick<Written, 'skipped'>) | undefined> {
    const changed = this.fields.filter(({ field }) => changes[field] !== undefined);
    if (changed.length === 0) return this.find(database, key);
    const [outcome] = await database.query<{
      record: Required<Item> | null;
      unknown: Reference[] | null;
    }>(this.patchSql(changed), [key, ...changed.map(({ field }) => changes[field])], WRITE);
    if (outcome?.unknown) throw new UnknownReferencesError(outcome.unknown.map(describe));
    if (outcome?.record || !this.clock) return outcome?.record ?? undefined;
    const newer = await this.find(database, key);
    return newer && { ...newer, skipped: 1 };
  }

  /** Resolves to whether there was such a record, or throws `StillReferencedError`. */
  async delete(database: Queryable, key: string): Promise<boolean> {
    try {
      return (await database.query(this.sql.delete, [key], WRITE)).length > 0;
    } catch (error) {
      throw sqlState(error) === FOREIGN_KEY_VIOLATION ? new StillReferencedError(key) : error;
    }
  }

  private keysOf(
    items: readonly Partial<Item>[],
    test: (item: Partial<Item>) => boolean,
  ): unknown[] {
    return items.filter(test).map((item) => item[this.key]);
  }

  private async writeBatch(
    database: Queryable,
    sql: string,
    params: unknown[][],
  ): Promise<Written> {
    type Outcome = { written: number; faults: (Reference & { index: number })[] | null };
    const { written, faults } = (await database.query<Outcome>(sql, params, WRITE))[0]!;
    if (faults) {
      throw new UnknownReferencesError(
        faults.map((row) => ({ index: row.index, ...describe(row) })),
      );
    }
    const count = params[0]!.length;
    return this.clock ? { written, skipped: count - written } : { written: count };
  }
}

function describe({ field, value }: Reference): UnknownReference {
  return { field, detail: `refers to "${value}", which does not exist` };
}

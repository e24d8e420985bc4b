import type { Queryable } from '../database/database.js';
import type { Missing } from './archiving.js';
import type { Checked } from './check.js';
import { type Fault, MAX_FAULTS } from './faults.js';
import { columnOf, type Header } from './layout.js';
import type { PlacedItem, RefusedRow } from './items.js';
import type { Mapping } from './mapping.js';
import { countsSql, faultsSql, FIND_MISSING, writesSql } from './staging.sql.js';
import { joinedKeyOption } from './suggestions.js';
import type { Item } from './targets.js';

/** Over 10,000, the outbox records "all rows" once instead of each id. */
const MAX_BATCH_ROWS = 12_000;
const MAX_BATCH_CHARACTERS = 4_000_000;

export interface Changes {
  new: number;
  changed: number;
  unchanged: number;
  /** Rows that differ from a record which is newer. */
  skipped: number;
  missing: Missing;
}

/** A record to write or, with no item, a listing to archive. */
export interface Write {
  line: number;
  key: string;
  item: Item | null;
}

/**
 * A file's rows in temporary tables, which end with the transaction. Checks that span the whole
 * file happen there, so this process remembers nothing of a row.
 */
export class StagingRepository {
  /** The key and the references, which get columns of their own beside the item. */
  private readonly idFields: string[];
  private longestText = 1;

  constructor(
    private readonly tx: Queryable,
    private readonly mapping: Mapping,
    private readonly header: Header,
  ) {
    const { key, fields } = mapping.target.table;
    this.idFields = [key, ...fields.filter((each) => each.references).map(({ field }) => field)];
  }

  async create(): Promise<void> {
    const ids = this.idFields.map((field) => `"${field}" text COLLATE "C"`).join(', ');
    for (const table of [
      `staged (line integer, item json, cells json, ${ids})`,
      'refused (line integer, cells json, faults json, key text COLLATE "C")',
      'missing (id text COLLATE "C")',
    ]) {
      await this.tx.query(`CREATE TEMPORARY TABLE ${table} ON COMMIT DROP`);
    }
  }

  /** Cells and refused rows are kept only for a file of rejects. */
  async add({ accepted, refused }: Checked): Promise<void> {
    const keepsCells = this.mapping.options.rejects !== undefined;
    await this.insert('staged', accepted, [
      ['integer', ({ line }) => line],
      ['json', ({ item }) => this.json(item)],
      ['json', ({ cells }) => (keepsCells ? this.json(cells) : '')],
      ...this.idFields.map((field): Column<PlacedItem> => ['text', ({ item }) => item[field]]),
    ]);
    await this.insert('refused', keepsCells ? refused : [], [
      ['integer', ({ line }) => line],
      ['json', ({ cells }) => this.json(cells)],
      ['json', ({ faults }) => this.json(faults)],
      ['text', ({ key }) => key],
    ]);
  }

  /** The first repeated keys and the first unknown references. */
  async faults(): Promise<Fault[]> {
    return this.withFaults(`TABLE faults ORDER BY line LIMIT ${MAX_FAULTS}`);
  }

  /** Moves the rows with such faults to the refused ones, and resolves to the number of those. */
  async setAside(): Promise<number> {
    await this.withFaults(
      `, by_line AS (SELECT line, json_agg(faults) AS faults FROM faults GROUP BY line),
       moved AS (
         DELETE FROM staged USING by_line WHERE staged.line = by_line.line
         RETURNING staged.line, cells, faults, "${this.idFields[0]}")
       INSERT INTO refused TABLE moved`,
    );
    const [row] = await this.tx.query<{ count: number }>('SELECT count(*)::integer FROM refused');
    return row!.count;
  }

  /** What writing the items would do to the table as it is now, and whether to the rankings too. */
  async changes(asOf: unknown): Promise<Changes & { reranks: boolean }> {
    const { target, options } = this.mapping;
    const [counts] = await this.tx.query<Changes & { reranks: boolean }>(countsSql(target));
    const [missing = { count: 0, among: 0, firstIds: [] }] = options.archiveMissing
      ? await this.tx.query<Missing>(FIND_MISSING, [asOf])
      : [];
    return { ...counts!, missing };
  }

  /** In key order, which is how every writer locks rows, so that none can deadlock with these. */
  writes(): AsyncGenerator<Write[]> {
    return this.batches(writesSql(this.mapping.target));
  }

  refused(): AsyncGenerator<RefusedRow[]> {
    return this.batches('TABLE refused ORDER BY line');
  }

  private async withFaults<Row>(rest: string): Promise<Row[]> {
    const { target, options } = this.mapping;
    const joined = joinedKeyOption(this.header);
    const columns = this.idFields.map((field) => columnOf(this.header, field));
    await this.tx.query(`ANALYZE staged ("${this.idFields.join('", "')}")`);
    return this.tx.query(
      `WITH faults (line, "column", cause) AS (${faultsSql(target, options.update)}) ${rest}`,
      [columns, joined ? `. If they are lines of one order, use ${joined}` : ''],
    );
  }

  private json(value: unknown): string {
    const text = JSON.stringify(value);
    this.longestText = Math.max(this.longestText, text.length);
    return text;
  }

  /** Neither an id nor JSON holds a line break, and joining is cheaper than the driver's arrays. */
  private async insert<Row>(table: string, rows: Row[], columns: Column<Row>[]): Promise<void> {
    if (rows.length === 0) return;
    const lists = columns.map(([type], at) => `string_to_table($${at + 1}, chr(10), '')::${type}`);
    await this.tx.query(
      `INSERT INTO ${table} SELECT ${lists.join(', ')}`,
      columns.map(([, valueOf]) => rows.map(valueOf).join('\n')),
    );
  }

  private async *batches<Row>(select: string): AsyncGenerator<Row[]> {
    const size = Math.min(Math.ceil(MAX_BATCH_CHARACTERS / this.longestText), MAX_BATCH_ROWS);
    await this.tx.query(`DECLARE batches NO SCROLL CURSOR FOR ${select}`);
    for (;;) {
      const batch = await this.tx.query<Row>(`FETCH ${size} FROM batches`);
      if (batch.length === 0) break;
      yield batch;
    }
    await this.tx.query('CLOSE batches');
  }
}

/** A column's type, and its value in a row. An empty value is NULL. */
type Column<Row> = [type: string, valueOf: (row: Row) => unknown];

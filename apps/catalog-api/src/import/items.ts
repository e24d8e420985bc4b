import { z } from 'zod';
import { type Field, isOptional } from '../records/table-sql.js';
import { type CellReader, cellReader, hasValue } from './cells.js';
import { BadFileError, Contradiction, type Fault, option, quote, Unreadable } from './faults.js';
import { columnOf, type Header, type Row } from './layout.js';
import type { Mapping, Setting } from './mapping.js';
import { USUAL_DEFAULTS } from './suggestions.js';
import type { Item } from './targets.js';

export interface PlacedItem {
  line: number;
  item: Item;
}

export interface AcceptedRow extends Row, PlacedItem {}

export interface RefusedRow extends Row {
  faults: Fault[];
}

interface FieldReader {
  field: Field;
  /** None, if the field has only a default. */
  indexes: number[];
  read: CellReader;
  /** The value of an empty cell. */
  otherwise: unknown;
}

/** Turns a file's rows into the items that a `POST` would carry, or with `--update` a `PATCH`. */
export class ItemReader {
  private readonly readers: FieldReader[];
  private readonly schema: z.ZodType<Item>;

  constructor(
    private readonly mapping: Mapping,
    private readonly header: Header,
  ) {
    const { table, schema } = mapping.target;
    this.readers = table.fields.flatMap((field) => this.readerOf(field) ?? []);
    const given = this.readers.map(
      ({ field: { field } }) => [field, schema.shape[field]!] as const,
    );
    this.schema = z.compile(z.object(Object.fromEntries(given)));
  }

  read(row: Row): AcceptedRow | RefusedRow {
    const { line, cells } = row;
    const values: Item = {};
    for (const { field, indexes, read, otherwise } of this.readers) {
      const value = read(indexes.map((at) => cells[at]!));
      values[field.field] = value === undefined ? otherwise : value;
    }
    const { data, error } = this.schema.safeParse(values);
    if (data) return { line, cells, item: data };

    const faults = this.readers.flatMap((reader) => {
      const { field } = reader.field;
      const issue = error.issues.find(({ path }) => path[0] === field);
      if (!issue) return [];
      const text = quote(reader.indexes.map((at) => cells[at]).join('+'));
      const cause = this.causeOf(reader, cells, values[field], issue.message);
      return { line, column: columnOf(this.header, field), cause: `${text} ${cause}` };
    });
    if (Object.values(values).some((value) => value instanceof Contradiction)) {
      throw new BadFileError(faults);
    }
    return { line, cells, faults };
  }

  private causeOf(
    { field, indexes }: FieldReader,
    cells: string[],
    value: unknown,
    rule: string,
  ): string {
    if (value instanceof Unreadable) return value.cause;
    const index = indexes.find((at) => !hasValue(cells[at]!)) ?? indexes[0]!;
    const dropping = (text: string): string =>
      `To drop such rows, add ${option('--except', `${this.header.names[index]}=${text}`)}`;
    if (value === undefined) {
      const usual = USUAL_DEFAULTS[field.name];
      const wayIn = usual ? `Add ${option('--default', `${field.name}=${usual}`)}` : dropping('');
      return `is no value, and the column needs one. ${wayIn}`;
    }
    if (field.type === 'json') return `${rule}. To ignore the column, add --map ${field.name}=`;
    // Such as a draft, a back order or a return: values that mean something, but not here.
    const cell = cells[index]!;
    const isDeliberate = field.name === 'status' ? /^[\w -]+$/.test(cell) : /^-\d+$/.test(cell);
    return isDeliberate ? `${rule}. ${dropping(cell)}` : rule;
  }

  private readerOf(field: Field): FieldReader | undefined {
    const source = this.header.sources.find((each) => each.field === field);
    const fallback = this.mapping.defaults.find((each) => each.field === field);
    const cleared = isOptional(field) && field.initial === null ? null : undefined;
    const otherwise = fallback ? (this.valueOf(fallback) ?? cleared) : cleared;
    if (!source) return fallback && { field, indexes: [], read: () => undefined, otherwise };
    const asPrice = option('--map', `price=${columnOf(this.header, field.field)}`);
    const read = cellReader(source, this.mapping, asPrice);
    return { field, indexes: source.indexes, read, otherwise };
  }

  /** A default is read as a cell is, but once, so that a wrong one is not blamed on every row. */
  private valueOf(setting: Setting): unknown {
    const { name, field, text } = setting;
    const value = cellReader(setting, this.mapping, option('--default', `price=${text}`))([text]);
    const { error } = this.mapping.target.schema.shape[field.field]!.safeParse(value);
    if (!error) return value;
    const cause = value instanceof Unreadable ? value.cause : error.issues[0]?.message;
    throw new Error(`--default ${name}: ${quote(text)} ${cause}`);
  }
}

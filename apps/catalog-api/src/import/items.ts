import { z } from 'zod';
import { text as anyText } from '../records/fields.js';
import { type Field, isClearable } from '../records/table-sql.js';
import { type CellReader, cellReader, hasValue, NEGATIVE, translating } from './cells.js';
import { BadFileError, Contradiction, type Fault, option, quote, Unreadable } from './faults.js';
import { columnOf, type Header, type Row } from './layout.js';
import type { Mapping, Setting } from './mapping.js';
import { translationsFor, USUAL_DEFAULTS } from './suggestions.js';
import type { Item } from './targets.js';

export interface PlacedItem {
  line: number;
  item: Item;
}

export interface AcceptedRow extends Row, PlacedItem {}

export interface RefusedRow extends Row {
  /** Its record's, if that could be read. */
  key?: string;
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
    this.readers = mapping.fields.flatMap((field) => this.readerOf(field) ?? []);
    const given = this.readers.map(({ field }) => [field.field, this.schemaOf(field)] as const);
    this.schema = z.compile(z.object(Object.fromEntries(given)));
  }

  /** When the export was made, if the options say. */
  get asOf(): unknown {
    return this.readers.find(({ field }) => field.isClock)?.otherwise;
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
    const { key } = this.mapping.target.table;
    const isNamed = !error.issues.some(({ path }) => path[0] === key);
    return { line, cells, faults, key: isNamed ? (values[key] as string) : undefined };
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
      const unlessSoldOut = field.name === 'stock' ? ', or stock=0 if such rows are sold out' : '';
      return `is no value, and the column needs one. ${wayIn}${unlessSoldOut}`;
    }
    if (field.type === 'json') return `${rule}. To ignore the column, add --map ${field.name}=`;
    // Such as a draft, a back order or a return: values that mean something, but not here.
    const cell = cells[index]!;
    const translation = translationsFor(field, cell);
    if (translation) return `${rule}. Add ${translation}`;
    return NEGATIVE.test(cell) ? `${rule}. ${dropping(cell)}` : rule;
  }

  private readerOf(field: Field): FieldReader | undefined {
    const source = this.header.sources.find((each) => each.field === field);
    const fallback = this.mapping.defaults.find((each) => each.field === field);
    const cleared = isClearable(field) ? null : undefined;
    const otherwise = fallback ? (this.valueOf(fallback) ?? cleared) : cleared;
    if (!source) return fallback && { field, indexes: [], read: () => undefined, otherwise };
    const asPrice = option('--map', `price=${columnOf(this.header, field.field)}`);
    const read = translating(cellReader(source, this.mapping, asPrice), source, this.mapping);
    return { field, indexes: source.indexes, read, otherwise };
  }

  /** A default is read as a cell is, but once, so that a wrong one is not blamed on every row. */
  private valueOf(setting: Setting): unknown {
    const { flag, name, field, text } = setting;
    const value = cellReader(setting, this.mapping, option('--default', `price=${text}`))([text]);
    const { error } = this.schemaOf(field).safeParse(value);
    if (!error && (value !== undefined || !field.isClock)) return value;
    const cause =
      value instanceof Unreadable ? value.cause : (error?.issues[0]?.message ?? 'is no time');
    throw new Error(`${flag}${field.isClock ? '' : ` ${name}`}: ${quote(text)} ${cause}`);
  }

  private schemaOf({ field }: Field): z.ZodType {
    return this.mapping.target.schema.shape[field] ?? anyText.optional();
  }
}

import { type Field, isOptional } from '../records/table-sql.js';
import { quote } from './faults.js';
import { columnsLike, columnsNamed, plain } from './names.js';
import { assignment, type ImportOptions } from './options.js';
import type { Target } from './targets.js';

/** A field under one of its names. `price` is `price_cents` in whole units. */
export interface Input {
  name: string;
  field: Field;
}

/** An option's `field=text`. */
export interface Setting extends Input {
  flag: string;
  text: string;
}

/** Where a file has a field. */
export interface Source extends Input {
  /** For each part of the value, the columns that go by its name. One each, in a usable header. */
  matches: number[][];
  indexes: number[];
}

export const PART_OF_ATTRIBUTES = /^attributes\.(?=.)/i;

/** What `--map`, `--default` and the like say of a table's fields, before any file is read. */
export class Mapping {
  /** The table's, and then `parts`: the single fields of `attributes` that are mapped. */
  readonly fields: Field[];
  readonly parts: Field[];
  readonly maps: Setting[];
  readonly defaults: Setting[];
  readonly translations: Setting[];
  private readonly inputs: Input[];

  constructor(
    readonly target: Target,
    readonly options: ImportOptions,
  ) {
    const { fields, clock } = target.table;
    if (!clock && (options.asOf !== undefined || options.archiveMissing)) {
      throw new Error('--as-of and --archive-missing are only for listings.');
    }
    const names = (options.map ?? []).map((text) => assignment('--map', text, 'id=SKU')[0]);
    this.parts = (fields.some(({ name }) => name === 'attributes') ? names : [])
      .filter((name) => PART_OF_ATTRIBUTES.test(name))
      .map((name) => ({ field: name, name, type: 'text', initial: '' }));
    this.fields = [...fields, ...this.parts];
    this.inputs = this.fields.flatMap((field) => [
      { name: field.name, field },
      ...(field.name === 'price_cents' ? [{ name: 'price', field }] : []),
    ]);
    this.maps = this.settings('--map', options.map, 'id=SKU');
    this.defaults = [
      ...this.settings(
        '--as-of',
        options.asOf === undefined ? [] : [`updated_at=${options.asOf}`],
        '',
      ),
      ...this.settings('--default', options.default, 'stock=0'),
      ...this.settings('--default', options.archiveMissing ? ['status=active'] : [], ''),
    ];
    this.translations = (options.translate ?? []).flatMap((each) =>
      this.settings('--translate', [each], 'status=draft:archived'),
    );
    if (this.defaults.some(({ field }) => this.isKey(field))) {
      throw new Error(`Rows cannot share a default ${target.table.key}. Use --map for it.`);
    }
  }

  isKey({ field }: Field): boolean {
    return field === this.target.table.key;
  }

  /** The fields that a header with these names has. A map comes first, then cents, then `price`. */
  sourcesIn(names: readonly string[]): Source[] {
    // Without its sign, `Price (¢)` would pass for whole units.
    const unlessCents = names.map((name) => (name.includes('¢') ? '' : name));
    return this.fields.flatMap((field) => {
      const map = this.maps.find((each) => each.field === field);
      const ways = map
        ? [[map.text], map.text.split('+')].map((parts) => ({
            name: map.name,
            matches: parts.map((part) => columnsNamed(names, part.trim())),
          }))
        : this.inputs
            .filter((input) => input.field === field)
            .map(({ name }) => ({
              name,
              matches: [columnsLike(name === 'price' ? unlessCents : names, name)],
            }));
      const way = ways.find(({ matches }) => matches.every(({ length }) => length > 0));
      return way ? { ...way, field, indexes: way.matches.flat() } : [];
    });
  }

  /** The fields that need a column, and have none among `sources`. */
  missingFrom(sources: readonly Source[]): Field[] {
    return this.fields.filter((field) => {
      const has = (inputs: readonly Input[]): boolean => inputs.some((one) => one.field === field);
      if (has(sources)) return false;
      // `--map field=` says that no column is that field.
      if (has(this.maps.filter(({ text }) => text !== '')) || this.isKey(field)) return true;
      return !this.options.update && !isOptional(field) && !has(this.defaults);
    });
  }

  private settings(flag: string, given: string[] | undefined, example: string): Setting[] {
    const settings: Setting[] = [];
    for (const each of given ?? []) {
      const [name, text] = assignment(flag, each, example);
      const input = this.inputs.find((one) => plain(one.name) === plain(name));
      if (!input) {
        const fields = this.inputs.map((one) => one.name).join(', ');
        throw new Error(
          `${flag}: ${quote(name)} is no field. Before the "=", put one of ${fields}`,
        );
      }
      if (settings.some(({ field }) => field === input.field)) {
        throw new Error(`${flag} is given twice for ${input.field.name}. Leave one out.`);
      }
      settings.push({ ...input, flag, text });
    }
    return settings;
  }
}

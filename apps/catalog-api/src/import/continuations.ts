import { hasValue } from './cells.js';
import { BadFileError, type Fault, option, quote } from './faults.js';
import type { Header, Row } from './layout.js';
import { columnFor, listOf, valuesIn } from './lists.js';
import type { Mapping } from './mapping.js';
import { plain } from './names.js';
import { assignment } from './options.js';

/** What exports call the column that the lines of an order, or the variants of a product, share. */
const GROUP_NAMES = /^(name|handle|order(id|no|number|name)?|receiptid|salesrecordnumber)$/;
const GROUP_FIELDS = ['id', 'product_id'];
/** The fields that such rows have in common, and that exports give only on the first. */
const SHARED_FIELDS = /^(title|seller_id|category|status|trending|sold_at|buyer_id)$/;

interface Rule {
  key: number;
  inherited: number[];
}

/** Applies `--inherit`, and refuses a file that would be misread without it. */
export class Continuations {
  private readonly rules: Rule[];
  /** The columns that may hold a group's name, and those in which an empty cell would then mislead. */
  private readonly keys: number[];
  private readonly needed: number[];
  /** Those in which an empty cell is taken for a value: by a filter, or as "on sale". */
  private readonly deciding: number[];
  private above: Row | undefined;
  private refusedAbove: Row | undefined;

  constructor(
    private readonly header: Header,
    { options, target, defaults }: Mapping,
    filtered: readonly number[],
  ) {
    this.rules = (options.inherit ?? []).map((text) => {
      const [key, list] = assignment('--inherit', text, 'Order=Status,Date');
      const names = valuesIn('--inherit', list).filter(Boolean);
      const inherited = names.map((name) => columnFor('--inherit', name, header));
      return { key: columnFor('--inherit', key, header), inherited };
    });
    const columnsOf = (test: (field: string) => boolean): number[] =>
      header.sources.flatMap(({ name, indexes }) => (test(name) ? indexes : []));
    const ofGroup = columnsOf((field) => GROUP_FIELDS.includes(field));
    const ofRow = columnsOf((field) => !GROUP_FIELDS.includes(field));
    const waived = this.rules.filter(({ inherited }) => !inherited.length).map(({ key }) => key);
    this.keys = [...header.names.keys()].filter((at) => {
      const isFirstOfOrder = at === 0 && target.name === 'sales';
      const mayBeKey =
        isFirstOfOrder || ofGroup.includes(at) || GROUP_NAMES.test(plain(header.names[at]!));
      return mayBeKey && !ofRow.includes(at) && !waived.includes(at);
    });
    // A title that is joined from several columns may well lack its last.
    const firstParts = header.sources.flatMap(({ name, indexes }) =>
      SHARED_FIELDS.test(name) ? indexes[0]! : [],
    );
    this.needed = [...new Set([...filtered, ...firstParts])];
    const flags = ['status', 'trending'].filter(
      (flag) => !defaults.some(({ name }) => name === flag),
    );
    this.deciding = [...filtered, ...columnsOf((field) => flags.includes(field))];
  }

  get columns(): number[] {
    return this.rules.flatMap(({ key, inherited }) => [key, ...inherited]);
  }

  /** For a row whose cells may be in the wrong columns, so that nothing can be taken from it. */
  skip(row: Row): void {
    this.refusedAbove = row;
  }

  /** Fills the row's empty cells, or tells why it cannot. */
  complete(row: Row): Fault | undefined {
    const { above, refusedAbove } = this;
    if (
      refusedAbove &&
      this.rules.some(
        ({ key }) => refusedAbove.cells.includes(row.cells[key]!) && hasValue(row.cells[key]!),
      )
    ) {
      return { line: row.line, cause: `continues line ${refusedAbove.line}, which is refused` };
    }
    [this.above, this.refusedAbove] = [row, undefined];
    if (above) this.inherit(row, above);
    for (const { key, inherited } of this.rules) {
      const empty = inherited.find((at) => this.deciding.includes(at) && !hasValue(row.cells[at]!));
      if (empty !== undefined && hasValue(row.cells[key]!)) this.refuseStray(row, key, empty);
    }
    return undefined;
  }

  private inherit(row: Row, above: Row): void {
    const continues = (key: number): boolean =>
      hasValue(row.cells[key]!) &&
      (row.cells[key] === above.cells[key] || this.namesRowAbove(key, row, above));
    const isLacking = (at: number): boolean =>
      !hasValue(row.cells[at]!) && hasValue(above.cells[at]!);

    for (const { key, inherited } of this.rules) {
      for (const at of continues(key) ? inherited.filter(isLacking) : [])
        row.cells[at] = above.cells[at]!;
    }
    const key = this.needed.some(isLacking) ? this.keys.find(continues) : undefined;
    if (key !== undefined) this.refuse(row, key, this.needed.filter(isLacking));
  }

  /** A parent has no `Parent` itself, and its first variation names it by its id. */
  private namesRowAbove(key: number, row: Row, above: Row): boolean {
    const [id] = this.header.sources;
    const isNamed = id?.indexes.some((at) => above.cells[at] === row.cells[key]) ?? false;
    return isNamed && !hasValue(above.cells[key]!);
  }

  private refuseStray({ line }: Row, key: number, empty: number): never {
    const { names } = this.header;
    const cause = `is empty, and the row above gives it no value. Sort the file so that rows with the same ${quote(names[key]!)} follow the one that has it`;
    const wayOut =
      'If the cell is meant to be empty, name the empty value in its filter, or give its field a --default';
    throw new BadFileError({ line, column: names[empty], cause }, wayOut);
  }

  /** The whole file, since a filter would drop or keep such rows without a word. */
  private refuse({ line }: Row, key: number, lacking: number[]): never {
    const { names } = this.header;
    const columns = lacking.map((at) => names[at]!);
    const inherit = option('--inherit', `${names[key]}=${listOf(columns)}`);
    const cause = `is empty, and the row above has the same ${quote(names[key]!)}. To take such values from there, add ${inherit}`;
    const wayOut = `If the cell is meant to be empty, add ${option('--inherit', `${names[key]}=`)}`;
    throw new BadFileError({ line, column: columns[0], cause }, wayOut);
  }
}

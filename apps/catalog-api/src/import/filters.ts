import { parse } from 'csv-parse/sync';
import { hasValue } from './cells.js';
import { BadFileError, option, quote, quoteAll } from './faults.js';
import type { Header, Row } from './layout.js';
import { columnsNamed, plain } from './names.js';
import { assignment, type ImportOptions, type TableName } from './options.js';

const MAX_SEEN_VALUES = 12;
const NOT_SOLD = /^[\w -]*(cancel|refund|void|return|fail)[\w -]*$/;

interface Filter {
  flag: '--only' | '--except';
  index: number;
  values: Set<string>;
  unmatched: Set<string>;
}

/** Applies `--only` and `--except`, and notices where cancelled orders may have slipped through. */
export class RowFilter {
  dropped = 0;
  private readonly filters: Filter[] = [];
  /** The first values among the rows kept, of each column that is filtered or is a sale's status. */
  private readonly kept = new Map<number, Set<string>>();

  constructor(
    table: TableName,
    private readonly header: Header,
    { only = [], except = [] }: ImportOptions,
  ) {
    for (const text of only) this.add('--only', text);
    for (const text of except) this.add('--except', text);
    header.names.forEach((name, at) => {
      const isStatus = table === 'sales' && plain(name).endsWith('status');
      if (isStatus || this.columns.includes(at)) this.kept.set(at, new Set());
    });
  }

  get columns(): number[] {
    return this.filters.map(({ index }) => index);
  }

  keeps({ cells }: Row): boolean {
    let isKept = true;
    for (const { flag, index, values, unmatched } of this.filters) {
      const value = folded(cells[index]!);
      unmatched.delete(value);
      if (values.has(value) !== (flag === '--only')) isKept = false;
    }
    if (!isKept) this.dropped += 1;
    for (const [index, seen] of isKept ? this.kept : []) {
      if (seen.size < MAX_SEEN_VALUES) seen.add(folded(cells[index]!));
    }
    return isKept;
  }

  /** What the user should know once every row has been through. */
  *notes(): Generator<string> {
    for (const { flag, index, unmatched } of this.filters) {
      const column = quote(this.header.names[index]!);
      const kept = [...this.kept.get(index)!];
      if (unmatched.size > 0) {
        const others = kept.length > 0 ? ` The rows kept have ${quoteAll(kept)}.` : '';
        yield `${flag}: no row has ${quoteAll([...unmatched])} in ${column}.${others}`;
      }
      if (flag === '--except' && kept.includes('')) {
        yield `--except kept the rows with no value in ${column}. Are they lines of a dropped order?`;
      }
    }
    for (const [index, seen] of this.kept) {
      const name = this.header.names[index]!;
      const unsold = [...seen].filter((value) => NOT_SOLD.test(value));
      if (this.columns.includes(index) || (this.filters.length > 0 && unsold.length === 0))
        continue;
      const except = option('--except', `${name}=${unsold.join() || 'cancelled'}`);
      yield `Rows count as sales whatever their ${quote(name)}. To drop cancelled orders, add ${except}`;
    }
  }

  /** Options of one kind for one column add up. */
  private add(flag: Filter['flag'], text: string): void {
    const { names, line } = this.header;
    const [name, list] = assignment(flag, text, 'Status=cancelled,refunded');
    const [index, second] = columnsNamed(names, name);
    if (index === undefined || second !== undefined) {
      const cause = `${flag} needs one column named ${quote(name)}. The header has ${quoteAll(names)}`;
      throw new BadFileError({ line, cause });
    }
    let filter = this.filters.find((each) => each.flag === flag && each.index === index);
    if (!filter)
      this.filters.push((filter = { flag, index, values: new Set(), unmatched: new Set() }));
    for (const value of valuesIn(flag, list).map(folded)) {
      filter.values.add(value);
      filter.unmatched.add(value);
    }
  }
}

function valuesIn(flag: string, list: string): string[] {
  try {
    return parse(list, { trim: true, relax_quotes: true })[0] ?? [''];
  } catch {
    throw new Error(
      `${flag}: ${quote(list)} has a stray quote. Quote each value as in a CSV file.`,
    );
  }
}

function folded(cell: string): string {
  return hasValue(cell) ? cell.toLowerCase() : '';
}

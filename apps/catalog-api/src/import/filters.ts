import { hasValue } from './cells.js';
import { option, quote, quoteAll } from './faults.js';
import type { Header, Row } from './layout.js';
import { columnFor, valuesIn } from './lists.js';
import { plain } from './names.js';
import { assignment, type ImportOptions, type TableName } from './options.js';

const MAX_SEEN_VALUES = 12;
const NOT_SOLD = /^[\w -]*(cancel|refund|void|return|fail)[\w -]*$/;

interface Filter {
  flag: '--only' | '--except';
  index: number;
  values: Set<string>;
  unmatched: Set<string>;
  hasMetEmpty?: boolean;
}

/** Applies `--only` and `--except`, and notices where cancelled orders may have slipped through. */
export class RowFilter {
  dropped = 0;
  private readonly filters: Filter[] = [];
  /** The first values among the rows kept, of each column that is filtered or is a sale's status. */
  private readonly kept = new Map<number, Set<string>>();

  constructor(
    private readonly table: TableName,
    private readonly header: Header,
    private readonly options: ImportOptions,
  ) {
    const { only = [], except = [] } = options;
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

  /** The filtered columns for which no option says what to do with an empty cell. */
  get columnsNeedingValues(): number[] {
    const settled = this.filters.filter(({ values }) => values.has('')).map(({ index }) => index);
    return this.columns.filter((index) => !settled.includes(index));
  }

  keeps({ cells }: Row): boolean {
    let isKept = true;
    for (const filter of this.filters) {
      const { flag, index, values, unmatched } = filter;
      const value = folded(cells[index]!);
      if (value === '' && !values.has(value)) filter.hasMetEmpty = true;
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
    if (this.table === 'listings' && this.dropped > 0 && !this.options.archiveMissing) {
      yield 'A dropped row leaves its listing as it is. To take those off sale, add --archive-missing';
    }
    for (const { flag, index, unmatched, hasMetEmpty } of this.filters) {
      const column = quote(this.header.names[index]!);
      const kept = [...this.kept.get(index)!];
      if (unmatched.size > 0) {
        const others = kept.length > 0 ? ` The rows kept have ${quoteAll(kept)}.` : '';
        yield `${flag}: no row has ${quoteAll([...unmatched])} in ${column}.${others}`;
      }
      if (flag === '--except' && kept.includes('')) {
        yield `--except kept the rows with no value in ${column}. Are they lines of a dropped order?`;
      }
      if (flag === '--only' && hasMetEmpty) {
        yield `--only dropped the rows with no value in ${column}. If they continue the row above, add --inherit`;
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
    const [name, list] = assignment(flag, text, 'Status=cancelled,refunded');
    const index = columnFor(flag, name, this.header);
    let filter = this.filters.find((each) => each.flag === flag && each.index === index);
    if (!filter)
      this.filters.push((filter = { flag, index, values: new Set(), unmatched: new Set() }));
    for (const value of valuesIn(flag, list).map(folded)) {
      filter.values.add(value);
      filter.unmatched.add(value);
    }
  }
}

function folded(cell: string): string {
  return hasValue(cell) ? cell.toLowerCase() : '';
}

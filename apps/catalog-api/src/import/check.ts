import { hash } from 'node:crypto';
import { assertAllAreNamed } from './archiving.js';
import { assertNoEscapes } from './backslashes.js';
import { Continuations } from './continuations.js';
import { oneCurrencyTest } from './currencies.js';
import type { Fault } from './faults.js';
import { RowFilter } from './filters.js';
import { type Header, ignoredNames, type Row, widthOf } from './layout.js';
import { type AcceptedRow, ItemReader, type RefusedRow } from './items.js';
import type { Mapping } from './mapping.js';
import { shapeTest } from './shape.js';

export interface Checked {
  accepted: AcceptedRow[];
  refused: RefusedRow[];
}

/** Drops, accepts or refuses each row, by what can be told without the database. */
export class RowChecker {
  readonly filter: RowFilter;
  readonly reader: ItemReader;
  private readonly continuations: Continuations;
  private readonly misfitOf: (row: Row) => Fault | undefined;
  private readonly assertOneCurrency: (row: Row) => void;
  private readonly width: number;
  /** A product export names its categories and sellers again and again, and each counts once. */
  private readonly seen: Set<string> | undefined;

  constructor(
    private readonly header: Header,
    private readonly mapping: Mapping,
  ) {
    const { name } = mapping.target;
    this.filter = new RowFilter(name, header, mapping.options);
    this.reader = new ItemReader(mapping, header);
    this.continuations = new Continuations(header, mapping, this.filter.columnsNeedingValues);
    this.misfitOf = shapeTest(header);
    this.assertOneCurrency = oneCurrencyTest(header);
    this.width = widthOf(header);
    this.seen = name === 'categories' || name === 'sellers' ? new Set() : undefined;
  }

  get ignoredColumns(): string[] {
    return ignoredNames(this.header, [...this.filter.columns, ...this.continuations.columns]);
  }

  async *checkAll(batches: AsyncIterable<Row[]>): AsyncGenerator<Checked> {
    const { archiveMissing, rejects } = this.mapping.options;
    for await (const rows of batches) {
      const checked: Checked = { accepted: [], refused: [] };
      for (const row of rows) {
        const outcome = this.check(row);
        if (!outcome) continue;
        if (!('item' in outcome)) checked.refused.push(outcome);
        else if (!this.isRepeat(outcome)) checked.accepted.push(outcome);
      }
      if (archiveMissing && rejects !== undefined) assertAllAreNamed(checked.refused);
      yield checked;
    }
  }

  private check(row: Row): AcceptedRow | RefusedRow | undefined {
    const { header, continuations } = this;
    if (header.delimiter === '\t' && !header.isRejects && !this.mapping.options.backslashes) {
      assertNoEscapes(row, header);
    }
    // 1. Every later step would look at the wrong cells of a row that does not fit.
    const misfit = this.misfitOf(row);
    if (misfit) {
      continuations.skip(row);
      return { ...row, faults: [misfit] };
    }
    // Trailing delimiters follow the header's, so that the row fits among the rejects too.
    row.cells.length = header.names.length;
    row.cells.fill('', this.width);

    // 2. Complete it, filter it, and read it.
    const orphan = continuations.complete(row);
    if (orphan) return { ...row, faults: [orphan] };
    if (!this.filter.keeps(row)) return undefined;
    this.assertOneCurrency(row);
    return this.reader.read(row);
  }

  private isRepeat({ item }: AcceptedRow): boolean {
    const { seen } = this;
    return seen !== undefined && seen.size === seen.add(hash('sha1', JSON.stringify(item))).size;
  }
}

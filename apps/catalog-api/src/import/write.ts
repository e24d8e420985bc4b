import type { Queryable } from '../database/database.js';
import { UnknownReferencesError } from '../records/table.js';
import { BadFileError } from './faults.js';
import { columnOf, type Header } from './layout.js';
import type { PlacedItem } from './items.js';
import type { Mapping } from './mapping.js';
import type { Item, Target } from './targets.js';

/** Writes checked items with the statements of the write routes. */
export async function write(
  tx: Queryable,
  batch: readonly PlacedItem[],
  { target, options }: Mapping,
  header: Header,
): Promise<void> {
  const items = batch.map(({ item }) => item);
  try {
    await (options.update ? update(tx, target, items) : target.table.upsert(tx, items));
  } catch (error) {
    if (!(error instanceof UnknownReferencesError)) throw error;
    // What these refer to was deleted after the check.
    const faults = error.references.map(({ index, field, detail }) => ({
      line: batch[index!]!.line,
      column: columnOf(header, field),
      cause: detail,
    }));
    throw new BadFileError(faults);
  }
}

async function update(tx: Queryable, { name, table }: Target, items: Item[]): Promise<void> {
  await table.patchMany(tx, items as Record<string, NonNullable<unknown>>[]);
  // That has locked the rows, but takes a null for a field that is left out.
  for (const { field, name: column } of table.fields) {
    const keys = items.filter((item) => item[field] === null).map((item) => item[table.key]);
    if (keys.length === 0) continue;
    await tx.query(
      `UPDATE ${name} SET ${column} = NULL WHERE ${table.key} = ANY ($1) AND ${column} IS NOT NULL`,
      [keys],
    );
  }
}

import type { Queryable } from '../database/database.js';
import { UnknownReferencesError } from '../records/table.js';
import { fillAttributes } from './attribute-fields.js';
import { BadFileError } from './faults.js';
import { columnOf, type Header } from './layout.js';
import type { Mapping } from './mapping.js';
import type { Write } from './staging.repository.js';
import { ARCHIVE } from './staging.sql.js';

/** How many of a batch's writes a newer one has overtaken since the check. */
export interface Overtaken {
  rows: number;
  missing: number;
}

/** Writes checked items with the statements of the write routes, and archives what is missing. */
export async function write(
  tx: Queryable,
  batch: readonly Write[],
  mapping: Mapping,
  header: Header,
  asOf: unknown,
): Promise<Overtaken> {
  const rows = batch.filter(({ item }) => item);
  const missing = await archive(tx, batch, asOf);
  return { rows: await writeRows(tx, rows, mapping, header), missing };
}

/** Resolves to how many were overtaken, as `writeRows` does. */
async function archive(tx: Queryable, batch: readonly Write[], asOf: unknown): Promise<number> {
  const missing = batch.filter(({ item }) => !item).map(({ key }) => key);
  if (missing.length === 0) return 0;

  // This and the rows' statement would each take their locks in key order, but not together.
  const lock = 'SELECT FROM listings WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE';
  await tx.query(lock, [batch.map(({ key }) => key)]);
  const archived = await tx.query(ARCHIVE, [asOf, missing]);
  return missing.length - archived.length;
}

async function writeRows(
  tx: Queryable,
  rows: readonly Write[],
  mapping: Mapping,
  header: Header,
): Promise<number> {
  const {
    target: { table },
    options,
  } = mapping;
  const items = rows.map(({ item }) => item!);
  await fillAttributes(items, mapping, tx, 'FOR NO KEY UPDATE');
  try {
    const { skipped = 0 } = await table[options.update ? 'patchMany' : 'upsert'](
      tx,
      items,
      'import',
    );
    return skipped;
  } catch (error) {
    if (!(error instanceof UnknownReferencesError)) throw error;
    // What these refer to was deleted after the check.
    const faults = error.references.map(({ index, field, detail }) => ({
      line: rows[index!]!.line,
      column: columnOf(header, field),
      cause: detail,
    }));
    throw new BadFileError(faults);
  }
}

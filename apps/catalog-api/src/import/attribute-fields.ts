import type { Queryable } from '../database/database.js';
import { type Attributes, attributes } from '../records/attributes.js';
import type { Checked } from './check.js';
import { type Mapping, PART_OF_ATTRIBUTES } from './mapping.js';
import type { Item } from './targets.js';

/** Marks an item whose attributes are built on the stored ones, which may change before it is written. */
const ON_STORED = 'isOnStored';

/** Puts what `--map attributes.x` has read into each row's attributes, and holds them to their limit. */
export async function* withAttributeFields(
  batches: AsyncIterable<Checked, void>,
  mapping: Mapping,
  tx: Queryable,
): AsyncGenerator<Checked, void> {
  if (mapping.parts.length === 0) return yield* batches;
  for await (const { accepted, refused } of batches) {
    await fillAttributes(
      accepted.map(({ item }) => item),
      mapping,
      tx,
    );
    const fitting = accepted.filter(({ item, ...row }) => {
      const [issue] = attributes.safeParse(item.attributes ?? {}).error?.issues ?? [];
      if (!issue) return true;
      const faults = [{ line: row.line, cause: `its attributes ${issue.message}` }];
      refused.push({ ...row, key: item[mapping.target.table.key] as string, faults });
      return false;
    });
    yield { accepted: fitting, refused };
  }
}

/** Adds the mapped fields to each item's own attributes, or else to the stored ones. */
export async function fillAttributes(
  items: readonly Item[],
  { parts, target: { name, table } }: Mapping,
  tx: Queryable,
  lock: '' | 'FOR NO KEY UPDATE' = '',
): Promise<void> {
  if (parts.length === 0) return;
  const rows = await tx.query<{ key: unknown; attributes: Attributes }>(
    `SELECT ${table.key} AS key, attributes FROM ${name} WHERE ${table.key} = ANY ($1) ORDER BY 1 ${lock}`,
    [items.map((item) => item[table.key])],
  );
  const stored = new Map(rows.map((row) => [row.key, row.attributes]));
  for (const item of items) {
    const given = parts.filter(({ field }) => item[field] !== undefined);
    if (given.length === 0) continue;
    item[ON_STORED] ??= item.attributes === undefined;
    item.attributes = {
      ...(item[ON_STORED] ? stored.get(item[table.key]) : (item.attributes as Attributes)),
      ...Object.fromEntries(
        given.map(({ field }) => [field.replace(PART_OF_ATTRIBUTES, ''), item[field]]),
      ),
    };
  }
}

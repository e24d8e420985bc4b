import type { Queryable } from '../database/database.js';
import { type Attributes, attributes } from '../records/attributes.js';
import type { Checked } from './check.js';
import { type Mapping, PART_OF_ATTRIBUTES } from './mapping.js';

/** Puts what `--map attributes.x` has read into the row's own attributes, or else the stored ones. */
export async function* withAttributeFields(
  batches: AsyncIterable<Checked>,
  { parts, target: { name: tableName, table } }: Mapping,
  tx: Queryable,
): AsyncGenerator<Checked> {
  if (parts.length === 0) return yield* batches;
  const select = `SELECT ${table.key} AS key, attributes FROM ${tableName} WHERE ${table.key} = ANY ($1)`;
  for await (const { accepted, refused } of batches) {
    const keys = accepted.map(({ item }) => item[table.key]);
    const rows = await tx.query<{ key: unknown; attributes: Attributes }>(select, [keys]);
    const stored = new Map(rows.map((row) => [row.key, row.attributes]));
    const fitting = accepted.filter(({ item, ...row }) => {
      const key = item[table.key] as string;
      const given = parts.filter(({ field }) => item[field] !== undefined);
      if (given.length === 0) return true;
      item.attributes = {
        ...((item.attributes as Attributes | undefined) ?? stored.get(key)),
        ...Object.fromEntries(
          given.map(({ field }) => [field.replace(PART_OF_ATTRIBUTES, ''), item[field]]),
        ),
      };
      const [issue] = attributes.safeParse(item.attributes).error?.issues ?? [];
      if (issue)
        refused.push({
          ...row,
          key,
          faults: [{ line: row.line, cause: `its attributes ${issue.message}` }],
        });
      return !issue;
    });
    yield { accepted: fitting, refused };
  }
}

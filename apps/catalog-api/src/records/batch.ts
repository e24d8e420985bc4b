import type { StandardSchemaV1 } from '@standard-schema/spec';
import { z } from 'zod';

const MAX_ITEMS = 1000;

const count = z.int().min(0).max(MAX_ITEMS);

export const writtenSchema = z
  .object({
    written: count,
    skipped: count
      .optional()
      .describe('For listings: those whose `updatedAt` was older than the stored one.'),
  })
  .meta({ id: 'Written' });
export type Written = z.output<typeof writtenSchema>;

/**
 * The body of a batch write: one item, or an array of items with distinct keys. Either becomes an
 * array. OpenAPI sees a union, but validation picks the branch itself: a union's errors would not
 * name the field.
 */
export function batchOf<Item extends object>(
  item: z.ZodType<Item>,
  key: keyof Item & string,
): StandardSchemaV1<unknown, Item[]> {
  const one = item.transform((value) => [value]);
  const many = z
    .array(z.unknown())
    .max(MAX_ITEMS, `must have at most ${MAX_ITEMS} items`)
    .pipe(z.array(item).superRefine(distinct(key)));
  const { jsonSchema } = z.union([item, z.array(item).max(MAX_ITEMS)])['~standard'];
  const standard = {
    version: 1 as const,
    vendor: 'catalog',
    jsonSchema,
    validate: (body: unknown) => (Array.isArray(body) ? many : one)['~standard'].validate(body),
  };
  return { '~standard': standard };
}

function distinct<Item>(
  key: keyof Item & string,
): (items: Item[], context: z.RefinementCtx) => void {
  return (items, context) => {
    const firstIndex = new Map<unknown, number>();
    items.forEach((item, index) => {
      const first = firstIndex.get(item[key]);
      if (first === undefined) firstIndex.set(item[key], index);
      else
        context.addIssue({
          code: 'custom',
          path: [index, key],
          message: `repeats that of item ${first}`,
        });
    });
  };
}

import { z } from 'zod';
import { attributes } from '../records/attributes.js';
import { batchOf } from '../records/batch.js';
import { flag, name, record, slug } from '../records/fields.js';

export const categorySchema = record({
  slug,
  name,
  trending: flag.optional().describe('False hides it from both trending routes. True at first.'),
  attributes: attributes.optional(),
}).meta({ id: 'CategoryInput', example: { slug: 'ceramics', name: 'Ceramics' } });
export type Category = z.output<typeof categorySchema>;

export const categoryBatch = batchOf(categorySchema, 'slug');

export const slugParams = z.object({ slug });
export type SlugParams = z.output<typeof slugParams>;

const storedCategorySchema = z.object({ slug, name, attributes }).meta({ id: 'Category' });

export const categoryListSchema = z
  .object({ categories: z.array(storedCategorySchema) })
  .meta({ id: 'CategoryList' });
export type CategoryList = z.output<typeof categoryListSchema>;

import { Table } from '../records/table.js';
import type { Category } from './categories.schemas.js';

export const categoriesTable = new Table<Category>({
  name: 'categories',
  key: 'slug',
  columns: {
    slug: { name: 'slug', type: 'text' },
    name: { name: 'name', type: 'text' },
    trending: { name: 'trending', type: 'boolean', initial: true },
    attributes: { name: 'attributes', type: 'json', initial: {} },
  },
});

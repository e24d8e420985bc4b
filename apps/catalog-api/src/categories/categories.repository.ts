import { Injectable } from '@nestjs/common';
import { Loads } from '#cache';
import { Database } from '../database/database.js';
import { OutboxRelay } from '../outbox/outbox-relay.js';
import type { Written } from '../records/batch.js';
import { categoriesCache } from './categories.cache.js';
import type { Category, CategoryList } from './categories.schemas.js';
import { categoriesTable } from './categories.table.js';

@Injectable()
export class CategoriesRepository {
  constructor(
    private readonly database: Database,
    private readonly relay: OutboxRelay,
  ) {}

  @Loads(categoriesCache)
  async list(): Promise<CategoryList> {
    const sql = 'SELECT slug, name, attributes FROM categories ORDER BY slug';
    return { categories: await this.database.query(sql, [], { isRead: true }) };
  }

  upsert(categories: readonly Category[]): Promise<Written> {
    const slugs = categories.map(({ slug }) => slug);
    return this.relay.announce(
      'categories',
      slugs,
      categoriesTable.upsert(this.database, categories),
    );
  }

  async delete(slug: string): Promise<void> {
    await this.relay.announce('categories', [slug], categoriesTable.delete(this.database, slug));
  }
}

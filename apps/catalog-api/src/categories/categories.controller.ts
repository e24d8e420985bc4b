import { Body, Controller, Get, Param } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { Cached } from '#cache';
import type { Written } from '../records/batch.js';
import { DeleteUnlessListed, PostBatch } from '../records/routes.js';
import { categoriesCache } from './categories.cache.js';
import { CategoriesRepository } from './categories.repository.js';
import {
  type Category,
  categoryBatch,
  type CategoryList,
  categoryListSchema,
  type SlugParams,
  slugParams,
} from './categories.schemas.js';

@Controller('categories')
export class CategoriesController {
  constructor(private readonly categories: CategoriesRepository) {}

  @Get()
  @ApiOperation({ summary: 'List the categories' })
  @ApiOkResponse({ description: 'Every category, by slug.', standardSchema: categoryListSchema })
  @Cached(categoriesCache, { audience: 'everyone', public: true })
  list(): Promise<CategoryList> {
    return this.categories.list();
  }

  @PostBatch('Create or update categories')
  upsert(@Body({ schema: categoryBatch }) categories: Category[]): Promise<Written> {
    return this.categories.upsert(categories);
  }

  @DeleteUnlessListed('Delete a category that has no listings', 'slug')
  delete(@Param({ schema: slugParams }) { slug }: SlugParams): Promise<void> {
    return this.categories.delete(slug);
  }
}

import { Injectable } from '@nestjs/common';
import { Database } from '../database/database.js';
import type { Written } from '../records/batch.js';
import type { Review } from './reviews.schemas.js';
import { reviewsTable } from './reviews.table.js';

@Injectable()
export class ReviewsRepository {
  constructor(private readonly database: Database) {}

  upsert(reviews: readonly Review[]): Promise<Written> {
    return reviewsTable.upsert(this.database, reviews);
  }

  async delete(id: string): Promise<void> {
    await reviewsTable.delete(this.database, id);
  }
}

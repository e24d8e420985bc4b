import { Injectable } from '@nestjs/common';
import { Database } from '../database/database.js';
import type { Written } from '../records/batch.js';
import type { Sale } from './sales.schemas.js';
import { salesTable } from './sales.table.js';

@Injectable()
export class SalesRepository {
  constructor(private readonly database: Database) {}

  upsert(sales: readonly Sale[]): Promise<Written> {
    return salesTable.upsert(this.database, sales);
  }

  async delete(id: string): Promise<void> {
    await salesTable.delete(this.database, id);
  }
}

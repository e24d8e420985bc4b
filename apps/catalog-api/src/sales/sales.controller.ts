import { Body, Controller, Param } from '@nestjs/common';
import type { Written } from '../records/batch.js';
import { type IdParams, idParams } from '../records/fields.js';
import { DeleteRecord, PostBatch } from '../records/routes.js';
import { FirstSales } from '../trending/first-sales.js';
import { SalesRepository } from './sales.repository.js';
import { type Sale, saleBatch } from './sales.schemas.js';

@Controller('sales')
export class SalesController {
  constructor(
    private readonly sales: SalesRepository,
    private readonly firstSales: FirstSales,
  ) {}

  @PostBatch('Create or update sales')
  async upsert(@Body({ schema: saleBatch }) sales: Sale[]): Promise<Written> {
    const written = await this.sales.upsert(sales);
    this.firstSales.note(sales);
    return written;
  }

  @DeleteRecord('Delete a sale, such as a refunded one')
  delete(@Param({ schema: idParams }) { id }: IdParams): Promise<void> {
    return this.sales.delete(id);
  }
}

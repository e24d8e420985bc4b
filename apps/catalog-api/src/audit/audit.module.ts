import { Module } from '@nestjs/common';
import { ListingsModule } from '../listings/listings.module.js';
import { PriceAuditor } from './price-auditor.js';

@Module({ imports: [ListingsModule], providers: [PriceAuditor] })
export class AuditModule {}

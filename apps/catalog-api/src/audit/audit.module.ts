import { Module } from '@nestjs/common';
import { ListingsModule } from '../listings/listings.module.js';
import { NamespaceAuditor } from './namespace-auditor.js';
import { PriceAuditor } from './price-auditor.js';

@Module({ imports: [ListingsModule], providers: [PriceAuditor, NamespaceAuditor] })
export class AuditModule {}

import { Module } from '@nestjs/common';
import { TrendingModule } from '../trending/trending.module.js';
import { SalesController } from './sales.controller.js';
import { SalesRepository } from './sales.repository.js';

@Module({ imports: [TrendingModule], controllers: [SalesController], providers: [SalesRepository] })
export class SalesModule {}

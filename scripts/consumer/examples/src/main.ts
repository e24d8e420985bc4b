// Boots the manual's examples, which the install check writes beside this file.
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { AppModule, ReportsController } from './app.module.js';
import { ArticlesController } from './articles.controller.js';
import { cachingInMemory } from './caching-in-tests.js';
import { caching } from './caching.js';
import { CallsController } from './calls.controller.js';
import { DraftsService } from './drafts.service.js';
import { OrdersController } from './orders.controller.js';
import { PricesService } from './prices.service.js';
import { ProductsService } from './products.service.js';
import { RatesService } from './rates.service.js';
import { serve } from './serve.js';
import { ServicesController } from './services.controller.js';
import { TokenService } from './token.service.js';
import { tracedCaching } from './traced-caching.js';
import { UsersService } from './users.service.js';

const { ADAPTER, SETUP } = process.env;
const setups = { url: AppModule, client: caching, memory: cachingInMemory, traced: tracedCaching };

@Module({
  imports: [setups[SETUP as keyof typeof setups]],
  controllers: [
    ArticlesController,
    CallsController,
    OrdersController,
    ServicesController,
    ...(SETUP === 'url' ? [] : [ReportsController]),
  ],
  providers: [
    DraftsService,
    PricesService,
    ProductsService,
    RatesService,
    TokenService,
    UsersService,
  ],
})
class RootModule {}

void serve(
  ADAPTER === 'fastify'
    ? NestFactory.create(RootModule, new FastifyAdapter())
    : NestFactory.create(RootModule),
);

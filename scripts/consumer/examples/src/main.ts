// Boots the README's examples, which the install check writes beside this file.
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { AppModule, ReportsController } from './app.module.js';
import { cachingInMemory } from './caching-in-tests.js';
import { caching } from './caching.js';
import { OrdersController } from './orders.controller.js';
import { ProductsService } from './products.service.js';
import { RatesService } from './rates.service.js';
import { serve } from './serve.js';
import { ServicesController } from './services.controller.js';
import { UsersService } from './users.service.js';

const { ADAPTER, SETUP } = process.env;

@Module({
  imports: [SETUP === 'url' ? AppModule : SETUP === 'client' ? caching : cachingInMemory],
  controllers: [
    OrdersController,
    ServicesController,
    ...(SETUP === 'url' ? [] : [ReportsController]),
  ],
  providers: [ProductsService, RatesService, UsersService],
})
class RootModule {}

void serve(
  ADAPTER === 'fastify'
    ? NestFactory.create(RootModule, new FastifyAdapter())
    : NestFactory.create(RootModule),
);

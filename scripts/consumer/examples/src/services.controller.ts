import { Controller, Get, Param, Post } from '@nestjs/common';
import { StampedeCache } from 'nestjs-stampede-cache';
import { db } from './db.js';
import { registry } from './infrastructure.module.js';
import { ProductsService } from './products.service.js';
import { rates, RatesService } from './rates.service.js';
import { UsersService } from './users.service.js';

/** Puts the README's services within reach of HTTP. */
@Controller()
export class ServicesController {
  constructor(
    private readonly products: ProductsService,
    private readonly users: UsersService,
    private readonly rates: RatesService,
    private readonly cache: StampedeCache,
  ) {}

  @Get('shops/:shop/:id')
  product(@Param('shop') shop: string, @Param('id') id: string): Promise<unknown> {
    return this.products.find(shop, id);
  }

  @Post('shops/:shop/discount')
  discount(@Param('shop') shop: string): Promise<void> {
    return this.products.discount(shop);
  }

  @Get('users/:id')
  async user(@Param('id') id: string): Promise<object> {
    const user = await this.users.find(id);
    return { ...user, label: user?.label };
  }

  @Post('users/:id/rename/:name')
  rename(@Param('id') id: string, @Param('name') name: string): Promise<void> {
    return this.users.rename(id, name);
  }

  @Get('rates/:currency')
  rate(@Param('currency') currency: string): Promise<unknown> {
    return this.rates.find(currency);
  }

  @Post('rates/:currency/expire')
  expire(@Param('currency') currency: string): Promise<void> {
    return this.cache.expire(rates, currency);
  }

  @Post('slow-down')
  slowDown(): void {
    db.ratesDelayMs = 4000;
  }

  @Get('metrics')
  metrics(): Promise<string> {
    return registry.metrics();
  }
}

import { Controller, Get, Param, Post } from '@nestjs/common';
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-node';
import { DraftsService } from './drafts.service.js';
import { PricesService } from './prices.service.js';
import { TokenService } from './token.service.js';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();

/** Puts the manual's batch, lifetime, get, set and spans within reach of HTTP. */
@Controller()
export class CallsController {
  constructor(
    private readonly prices: PricesService,
    private readonly tokens: TokenService,
    private readonly drafts: DraftsService,
  ) {}

  @Get('prices/:ids')
  findPrices(@Param('ids') ids: string): Promise<unknown> {
    return this.prices.findMany(ids.split(','));
  }

  @Get('token')
  token(): Promise<unknown> {
    return this.tokens.current();
  }

  @Get('drafts/:id')
  draft(@Param('id') id: string): Promise<string | undefined> {
    return this.drafts.find(id);
  }

  @Post('drafts/:id/:text')
  save(@Param('id') id: string, @Param('text') text: string): Promise<void> {
    return this.drafts.save(id, text);
  }

  @Get('spans')
  spans(): string[] {
    return exporter.getFinishedSpans().map(({ name }) => name);
  }
}

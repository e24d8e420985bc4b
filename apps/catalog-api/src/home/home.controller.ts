import { Controller, Get, Header, Param, Query, Res } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { StampedeCache } from '#cache';
import { ApiProblem, notFound } from '../http/problem.js';
import { send } from '../http/send.js';
import { categoryTrendingCache, trendingCache } from '../trending/trending.caches.js';
import { categoryParams } from '../trending/trending.schemas.js';
import { TrendingService } from '../trending/trending.service.js';
import { WindowPipe } from '../trending/window.pipe.js';
import { Blocks } from './blocks.js';
import {
  categoryPageSchema,
  type HomeQuery,
  homeQuery,
  homeSchema,
  type ShelfQuery,
  shelfQuery,
} from './home.schemas.js';
import { CategoryLayout, HomeLayout } from './layouts.js';

/** The pages that show prices. `Cache-Status` is about their ranking. */
@Controller()
@ApiProblem(400, 'A parameter is invalid.')
@ApiProblem(503, 'There is no ranking to serve. Try again after `Retry-After` seconds.')
export class HomeController {
  constructor(
    private readonly cache: StampedeCache,
    private readonly trending: TrendingService,
    private readonly blocks: Blocks,
  ) {}

  @Get('home')
  @Header('cache-control', 'no-cache')
  @ApiOperation({ summary: "Get the home page's block: categories, their listings and prices" })
  @ApiOkResponse({ description: 'The block.', standardSchema: homeSchema })
  async block(
    @Query({ schema: homeQuery, pipes: [WindowPipe] }) query: HomeQuery,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<Buffer | null> {
    const args = { window: query.window };
    const { value, cacheStatus } = await this.cache.getOrLoadWithStatus(trendingCache, args, () =>
      this.trending.categories(args),
    );
    const body = await this.blocks.bodyOf(new HomeLayout(value, query));
    return send(reply.header('cache-status', cacheStatus), body);
  }

  @Get('shelves/:category')
  @Header('cache-control', 'no-cache')
  @ApiOperation({ summary: "Get a category's page: its best listings in stock, with prices" })
  @ApiOkResponse({ description: 'The shelf.', standardSchema: categoryPageSchema })
  @ApiProblem(404, 'The category is unknown, or is kept out of trending.')
  async shelf(
    @Param({ schema: categoryParams }) { category }: { category: string },
    @Query({ schema: shelfQuery, pipes: [WindowPipe] }) query: ShelfQuery,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<Buffer | null> {
    const args = { category, window: query.window };
    const { value, cacheStatus } = await this.cache.getOrLoadWithStatus(
      categoryTrendingCache,
      args,
      () => this.trending.listings(args),
    );
    const ranking = value ?? notFound('trending category', category);
    const body = await this.blocks.bodyOf(new CategoryLayout(ranking, query));
    return send(reply.header('cache-status', cacheStatus), body);
  }
}

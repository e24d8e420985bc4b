import { Controller, Get, Param, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { Cached } from '#cache';
import { ApiProblem, notFound } from '../http/problem.js';
import type { CategoryRanking, HomeRanking } from './rankings.js';
import { categoryTrendingCache, trendingCache } from './trending.caches.js';
import {
  categoryParams,
  trendingCategories,
  trendingListings,
  type TrendingQuery,
  trendingQuery,
} from './trending.schemas.js';
import { TrendingService } from './trending.service.js';
import { WindowPipe } from './window.pipe.js';

@Controller('trending')
@ApiProblem(400, 'A parameter is invalid.')
@ApiProblem(503, 'There is no ranking to serve. Try again after `Retry-After` seconds.')
export class TrendingController {
  constructor(private readonly trending: TrendingService) {}

  @Get()
  @ApiOperation({ summary: 'Rank the categories' })
  @ApiOkResponse({ description: 'The ranking.', standardSchema: trendingCategories })
  @Cached(trendingCache, {
    audience: 'everyone',
    public: true,
    viewInputs: ['limit'],
    view: ({ window, generatedAt, categories }, { limit }: TrendingQuery) => ({
      window,
      generatedAt,
      categories: categories.slice(0, limit),
    }),
  })
  categories(
    @Query({ schema: trendingQuery, pipes: [WindowPipe] }) { window }: TrendingQuery,
  ): Promise<HomeRanking> {
    return this.trending.categories({ window });
  }

  @Get(':category')
  @ApiOperation({ summary: "Rank a category's listings" })
  @ApiOkResponse({ description: 'The ranking.', standardSchema: trendingListings })
  @ApiProblem(404, 'The category is unknown, or is kept out of trending.')
  @Cached(categoryTrendingCache, {
    audience: 'everyone',
    public: true,
    viewInputs: ['limit'],
    view: ({ window, generatedAt, category, listings }, { limit }: TrendingQuery) => ({
      window,
      generatedAt,
      category,
      listings: listings.slice(0, limit),
    }),
  })
  async listings(
    @Param({ schema: categoryParams }) { category }: { category: string },
    @Query({ schema: trendingQuery, pipes: [WindowPipe] }) { window }: TrendingQuery,
  ): Promise<CategoryRanking> {
    const ranking = await this.trending.listings({ category, window });
    return ranking ?? notFound('trending category', category);
  }
}

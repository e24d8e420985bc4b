import { Controller, Get, Header, Query, Res } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { ApiProblem } from '../http/problem.js';
import { type HomeQuery, homeQuery, homeSchema } from './home.schemas.js';
import { HomeService } from './home.service.js';

@Controller('home')
export class HomeController {
  constructor(private readonly home: HomeService) {}

  @Get()
  @Header('cache-control', 'no-cache')
  @ApiOperation({ summary: "Get the home page's block: categories, their listings and prices" })
  @ApiOkResponse({ description: 'The block.', standardSchema: homeSchema })
  @ApiProblem(400, 'A parameter is invalid.')
  @ApiProblem(503, 'There is no ranking to serve. Try again after `Retry-After` seconds.')
  async block(
    @Query({ schema: homeQuery }) query: HomeQuery,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<Buffer> {
    const { body, cacheStatus } = await this.home.read(query);
    void reply.header('cache-status', cacheStatus).type('application/json; charset=utf-8');
    return body.bodies.identity;
  }
}

// The limit on Express: the peers' app, with a route that sends no body.
import { Controller, Get } from '@nestjs/common';
import { Dto, serve, TrendingDto } from './nest-app.js';

@Controller()
class EmptyController {
  @Get('trending')
  read(@Dto _query?: TrendingDto): void {}
}

await serve(EmptyController);

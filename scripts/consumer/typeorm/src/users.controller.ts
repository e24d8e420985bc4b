import { isDeepStrictEqual } from 'node:util';
import { Controller, Get, Param, Post } from '@nestjs/common';
import { Cached, classCodec, defineCache } from 'nestjs-stampede-cache';
import { EntityManager } from 'typeorm';
import { Team, User } from './entities.js';
import { UsersResolver } from './users.resolver.js';

const profile = defineCache<{ id: string }, User>({
  name: 'profile',
  key: ({ id }) => [id],
  fresh: '5m',
  codec: classCodec({ User, Team }),
});

@Controller()
export class UsersController {
  constructor(
    private readonly resolver: UsersResolver,
    private readonly manager: EntityManager,
  ) {}

  @Post('users/:id')
  async create(@Param('id') id: string): Promise<void> {
    await this.manager.save(User, {
      id,
      name: 'Ada',
      joinedAt: new Date('2020-01-02T03:04:05.678Z'),
      credits: 9007199254740993n,
      passwordHash: 'secret-hash',
      team: await this.manager.save(Team, { name: 'Core' }),
    });
  }

  @Get('users/:id')
  @Cached(profile, { audience: 'everyone' })
  find(@Param('id') id: string): Promise<User | null> {
    return this.manager.findOneBy(User, { id });
  }

  /** What code in this process gets from the cache, which JSON would hide. */
  @Get('users/:id/inspect')
  async inspect(@Param('id') id: string): Promise<object> {
    const cached = await this.resolver.user(id);
    return {
      equalsRow: isDeepStrictEqual(cached, await this.manager.findOneBy(User, { id })),
      classes: [cached, cached?.team, cached?.joinedAt, cached?.credits].map(
        (value) => value?.constructor.name,
      ),
      label: cached?.label,
    };
  }

  @Get('loads')
  loads(): number {
    return this.resolver.loads;
  }
}

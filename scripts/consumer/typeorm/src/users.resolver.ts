import { Args, Mutation, Query, Resolver } from '@nestjs/graphql';
import { InjectRepository } from '@nestjs/typeorm';
import { Cacheable, Invalidates } from 'nestjs-stampede-cache';
import { Repository } from 'typeorm';
import { User } from './entities.js';
import { user } from './users.service.js';

@Resolver(() => User)
export class UsersResolver {
  loads: number = 0;

  constructor(@InjectRepository(User) private readonly users: Repository<User>) {}

  @Query(() => User, { nullable: true })
  @Cacheable(user)
  user(@Args('id') id: string): Promise<User | null> {
    this.loads++;
    return this.users.findOneBy({ id });
  }

  @Mutation(() => Boolean)
  @Invalidates(user, (id: string) => id)
  async rename(@Args('id') id: string, @Args('name') name: string): Promise<boolean> {
    const { affected } = await this.users.update(id, { name });
    return affected === 1;
  }
}

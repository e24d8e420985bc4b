import { ApolloDriver, type ApolloDriverConfig } from '@nestjs/apollo';
import { ClassSerializerInterceptor, Module } from '@nestjs/common';
import { APP_INTERCEPTOR, NestFactory } from '@nestjs/core';
import { GraphQLModule } from '@nestjs/graphql';
import { TypeOrmModule } from '@nestjs/typeorm';
import { StampedeCacheModule } from 'nestjs-stampede-cache';
import { Team, User } from './entities.js';
import { serve } from './serve.js';
import { UsersController } from './users.controller.js';
import { UsersResolver } from './users.resolver.js';

@Module({
  imports: [
    StampedeCacheModule.forRoot({ redis: process.env.REDIS_URL! }),
    TypeOrmModule.forRoot({
      type: 'postgres',
      url: process.env.DATABASE_URL,
      entities: [User, Team],
      synchronize: true,
    }),
    TypeOrmModule.forFeature([User]),
    GraphQLModule.forRoot<ApolloDriverConfig>({ driver: ApolloDriver, autoSchemaFile: true }),
  ],
  controllers: [UsersController],
  providers: [UsersResolver, { provide: APP_INTERCEPTOR, useClass: ClassSerializerInterceptor }],
})
class RootModule {}

void serve(NestFactory.create(RootModule));

import { Module } from '@nestjs/common';
import { Redis } from 'ioredis';
import { Registry } from 'prom-client';

export const registry = new Registry();

@Module({
  providers: [
    { provide: Redis, useFactory: () => new Redis(process.env.REDIS_URL!) },
    { provide: Registry, useValue: registry },
  ],
  exports: [Redis, Registry],
})
export class InfrastructureModule {}

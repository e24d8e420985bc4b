import { trace } from '@opentelemetry/api';
import { StampedeCacheModule } from 'nestjs-stampede-cache';

export const tracedCaching = StampedeCacheModule.forRoot({
  redis: process.env.REDIS_URL ?? 'redis://localhost:6379',
  tracer: trace.getTracer('nestjs-stampede-cache'),
});

import { Global, Module } from '@nestjs/common';
import { Gauge, Registry } from 'prom-client';
import { Invalidator } from './invalidator.js';
import { LogPruner } from './log-pruner.js';
import { LogReader } from './log-reader.js';
import { OutboxRelay } from './outbox-relay.js';
import { OutboxRepository } from './outbox.repository.js';
import { RedisTrust } from './redis-trust.js';

@Global()
@Module({
  providers: [OutboxRepository, Invalidator, LogReader, LogPruner, OutboxRelay, RedisTrust],
  exports: [OutboxRelay, RedisTrust],
})
export class OutboxModule {
  constructor(registry: Registry, trust: RedisTrust) {
    new Gauge({
      name: 'catalog_cache_invalidation_lag_seconds',
      help: 'Time since this pod last knew that Redis had every committed invalidation.',
      registers: [registry],
      collect(): void {
        this.set(trust.lag() / 1000);
      },
    });
  }
}

import { Global, Module } from '@nestjs/common';
import { collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import { VERSION } from '../version.js';
import { HttpMetrics } from './http.metrics.js';
import { MetricsServer } from './metrics.server.js';
import { PoolMetrics } from './pool.metrics.js';
import { PostgresMetrics } from './postgres.metrics.js';

/** Provides the app's one `Registry`. Whatever registers a metric in it is served. */
@Global()
@Module({
  providers: [
    { provide: Registry, useFactory: createRegistry },
    MetricsServer,
    HttpMetrics,
    PoolMetrics,
    PostgresMetrics,
  ],
  exports: [Registry],
})
export class MetricsModule {}

function createRegistry(): Registry {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  // These are gauges, and Prometheus reserves `_total` for counters. Each sums another metric.
  for (const kind of ['handles', 'requests', 'resources']) {
    registry.removeSingleMetric(`nodejs_active_${kind}_total`);
  }
  new Gauge({
    name: 'catalog_build_info',
    help: 'Always 1. Its label is the release that this pod runs.',
    labelNames: ['version'],
    registers: [registry],
  }).set({ version: VERSION }, 1);
  return registry;
}

import { Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { Histogram, Registry } from 'prom-client';

/** In seconds, from a hit in memory to a caller's deadline. */
const BUCKETS = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.12, 0.25, 0.5, 1, 2.5, 5, 10];

/** Times every response, labelled by its route's pattern so that URLs add no series. */
@Injectable()
export class HttpMetrics {
  constructor(registry: Registry, { httpAdapter }: HttpAdapterHost) {
    const histogram = new Histogram({
      name: 'http_request_duration_seconds',
      help: 'Time from the start of a request to the end of its response.',
      labelNames: ['method', 'route', 'status'],
      buckets: BUCKETS,
      registers: [registry],
    });

    httpAdapter.setOnResponseHook(
      ({ method, routeOptions }: FastifyRequest, reply: FastifyReply, done: () => void) => {
        const labels = { method, route: routeOptions.url ?? 'unmatched', status: reply.statusCode };
        histogram.observe(labels, reply.elapsedTime / 1000);
        done();
      },
    );
  }
}

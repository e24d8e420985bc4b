import cors from '@fastify/cors';
import type { FastifyInstance, FastifyRequest } from 'fastify';

const READS = ['GET', 'HEAD'];
const PREFLIGHT_LIFE_SECONDS = 7200;

/**
 * Lets pages from `origins` call the public reads. Writes and `/admin` get no CORS headers.
 *
 * Those lose them on the way out. Choosing the plugin's options for each request, or going through
 * Nest's `enableCors`, would add a quarter to the cost of a hit.
 */
export function allowPublicReads(fastify: FastifyInstance, origins: readonly string[]): void {
  void fastify.register(cors, {
    origin: [...origins],
    methods: READS,
    exposedHeaders: ['ETag', 'Cache-Status', 'Retry-After', 'X-Request-Id'],
    maxAge: PREFLIGHT_LIFE_SECONDS,
    // The strict check refuses in plain text, not with problem details.
    strictPreflight: false,
  });
  fastify.addHook('onSend', (request, reply, _payload, done) => {
    if (!isPublicRead(request)) {
      for (const name in reply.getHeaders()) {
        if (name.startsWith('access-control-')) reply.removeHeader(name);
      }
    }
    done();
  });
}

function isPublicRead({ method, headers, url }: FastifyRequest): boolean {
  const intended = method === 'OPTIONS' ? headers['access-control-request-method'] : method;
  return READS.includes(intended ?? '') && !url.startsWith('/admin');
}

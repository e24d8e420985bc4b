import type { FastifyCorsOptions } from '@fastify/cors';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import type { FastifyRequest } from 'fastify';

const READS = ['GET', 'HEAD'];
const PREFLIGHT_LIFE_SECONDS = 7200;

/** Lets pages from `origins` call the public reads. Writes and `/admin` get no CORS headers. */
export function allowPublicReads(app: NestFastifyApplication, origins: readonly string[]): void {
  const allowed: FastifyCorsOptions = {
    origin: origins.includes('*') ? '*' : [...origins],
    methods: READS,
    exposedHeaders: ['ETag', 'Cache-Status', 'Retry-After', 'X-Request-Id'],
    maxAge: PREFLIGHT_LIFE_SECONDS,
    // The strict check refuses in plain text, not with problem details.
    strictPreflight: false,
  };
  app.enableCors({
    delegator: (request: FastifyRequest, done: (error: null, cors: FastifyCorsOptions) => void) => {
      done(null, isPublicRead(request) ? allowed : { origin: false });
    },
  });
}

function isPublicRead({ method, headers, url }: FastifyRequest): boolean {
  const intended = method === 'OPTIONS' ? headers['access-control-request-method'] : method;
  return READS.includes(intended ?? '') && !url.startsWith('/admin');
}

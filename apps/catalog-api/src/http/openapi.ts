import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { DocumentBuilder, type OpenAPIObject, SwaggerModule } from '@nestjs/swagger';
import { z } from 'zod';
import { VERSION } from '../version.js';
import { problemSchema } from './problem.js';

/** Swagger UI at `/docs` and OpenAPI at `/docs-json`, built on first use. */
export function serveDocs(app: NestFastifyApplication): void {
  SwaggerModule.setup('docs', app, () => describe(app), { customSiteTitle: 'Catalog API' });
}

function describe(app: NestFastifyApplication): OpenAPIObject {
  const config = new DocumentBuilder()
    .setTitle('Catalog API')
    .setDescription('Reads are public. Writes need the admin token. Errors follow RFC 9457.')
    .setVersion(VERSION)
    .addBearerAuth({ type: 'http', bearerFormat: 'ADMIN_TOKEN' })
    .build();
  const Problem = z.toJSONSchema(problemSchema, { target: 'openapi-3.0' }) as object;
  const components = { ...config.components, schemas: { Problem } };
  return SwaggerModule.createDocument(app, { ...config, components });
}

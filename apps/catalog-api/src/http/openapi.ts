import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { DocumentBuilder, type OpenAPIObject, SwaggerModule } from '@nestjs/swagger';
import { z } from 'zod';
import { Settings } from '../settings/settings.js';
import { WINDOW_FORMAT } from '../trending/trending.schemas.js';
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
  const document = SwaggerModule.createDocument(app, { ...config, components });
  return withWindows(document, app.get(Settings));
}

/** The schemas are fixed, and which windows there are is a setting. */
function withWindows(document: OpenAPIObject, { windows, defaultWindow }: Settings): OpenAPIObject {
  const choices = { format: undefined, enum: windows.map(({ name }) => name) };
  return JSON.parse(JSON.stringify(document), (name, node: { format?: unknown } | null) => {
    if (node?.format !== WINDOW_FORMAT) return node;
    // A parameter has its schema under this name, and a body's field under its own.
    return { ...node, ...choices, default: name === 'schema' ? defaultWindow.name : undefined };
  }) as OpenAPIObject;
}

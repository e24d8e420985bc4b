import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { DocumentBuilder, type OpenAPIObject, SwaggerModule } from '@nestjs/swagger';
import { z } from 'zod';
import { EXAMPLE_NOW } from '../records/fields.js';
import { Settings } from '../settings/settings.js';
import { WINDOW_FORMAT } from '../trending/trending.schemas.js';
import { VERSION } from '../version.js';
import { problemSchema } from './problem.js';

/** Swagger UI's own page suits no phone, and leads nowhere. */
const FRAME_SCRIPT = `
  const create = (tag, fields) => Object.assign(document.createElement(tag), fields);
  document.head.append(create('meta', { name: 'viewport', content: 'width=device-width, initial-scale=1' }));
  const href = location.pathname.replace(/docs(\\/[^/]*)?$/, '');
  document.body.prepend(create('a', { id: 'home', href, textContent: '← Home page' }));`;
const FRAME_STYLE = `
  #home { display: block; padding: 16px 20px 0; font-family: sans-serif; color: #0f6b53 }
  .swagger-ui .topbar { display: none }`;

/** Swagger UI at `/docs` and OpenAPI at `/docs-json`, built on first use. */
export function serveDocs(app: NestFastifyApplication): void {
  SwaggerModule.setup('docs', app, () => describe(app), {
    customSiteTitle: 'Catalog API',
    customJsStr: FRAME_SCRIPT,
    customCss: FRAME_STYLE,
    patchDocumentOnRequest: (_request, _response, document) =>
      completed(document, app.get(Settings)),
  });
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

/** The schemas are fixed, but the windows are a setting, and an example sale must be recent to count. */
function completed(document: OpenAPIObject, { windows, defaultWindow }: Settings): OpenAPIObject {
  const choices = { format: undefined, enum: windows.map(({ name }) => name) };
  const json = JSON.stringify(document).replaceAll(EXAMPLE_NOW, new Date().toISOString());
  return JSON.parse(json, (name, node: { format?: unknown } | null) => {
    if (node?.format !== WINDOW_FORMAT) return node;
    // A parameter has its schema under this name, and a body's field under its own.
    return { ...node, ...choices, default: name === 'schema' ? defaultWindow.name : undefined };
  }) as OpenAPIObject;
}

import { join } from 'node:path';
import { assertFormat, checkStrictTypes, type Format } from './compile.js';
import { assertNotInstalled, npm, passed, versions } from './project.js';
import { runExamples, runFirstExample, SETUPS } from './scenarios.js';
import { copySources, writeExamples } from './sources.js';

export interface AppKind {
  readonly nest: 10 | 11 | 12;
  readonly format: Format;
  readonly ioredis: 5 | 6;
}

/** Makes an app with that major's own `nest new`, installs the library, and returns its folder. */
export async function createApp(
  folder: string,
  tarball: string,
  { nest, format, ioredis }: AppKind,
): Promise<string> {
  const name = `nest${nest}-${format}`;
  const flags = ['--skip-git', '--skip-install', '--package-manager=npm'];
  // Nest 12 would otherwise wire in a hosted telemetry service.
  if (nest >= 12) flags.push(`--type=${format}`, '--no-observe');
  await npm(folder, 'exec', '--yes', '--', `@nestjs/cli@${nest}`, 'new', name, ...flags);
  const app = join(folder, name);
  await npm(app, 'install', tarball, `ioredis@${ioredis}`);
  passed(`nest new, ${format}: ${await versions(app, ['@nestjs/core', 'ioredis', 'typescript'])}`);
  return app;
}

export async function checkFirstExample(app: string, { format }: AppKind): Promise<void> {
  assertNotInstalled(app, ['prom-client', '@opentelemetry/api', '@nestjs/schedule', 'fastify']);
  await writeExamples(app, /app\.module/);
  await copySources(app, 'first');
  await npm(app, 'run', 'build');
  await assertFormat(join(app, 'dist/main.js'), format);
  await runFirstExample(app);
  passed('  the first example, with no optional package');
}

export async function checkExamples(app: string, { nest }: AppKind): Promise<void> {
  const fastify = `@nestjs/platform-fastify@${nest}`;
  const tracing = ['@opentelemetry/api', '@opentelemetry/sdk-trace-node@2'];
  const validation = ['class-validator', 'class-transformer'];
  await npm(app, 'install', fastify, 'prom-client', ...validation, ...tracing);
  // Those in folders need a database's driver.
  await writeExamples(app, /^src\/[^/]+$/);
  await copySources(app, 'data', 'examples');
  await npm(app, 'run', 'build');
  await checkStrictTypes(app);
  passed('  every example and the type checks, by its own tsconfig and under strict');

  for (const adapter of ['express', 'fastify'] as const) {
    for (const setup of SETUPS) await runExamples(app, adapter, setup);
    passed(`  ${await versions(app, [adapter])}: the examples with ${SETUPS.join(', ')}`);
  }
}

import { copyFile, mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';

const ROOT = fileURLToPath(new URL('..', import.meta.url));

const SERVICE = 'apps/catalog-api/src/sales/*.ts';
const CACHE = 'libs/cache/src/redis/*.ts';
const CORE = 'libs/cache/src/core/*.ts';
const STACK = 'libs/local-stack/src/*.ts';

const USE_THE_CACHE = 'Use the cache (#cache, libs/cache)';
const REDIS_CLIENTS = [
  'ioredis',
  'ioredis/built/Redis.js',
  'redis',
  'redis/dist/index.js',
  '@redis/client',
  '@redis/client/dist/index.js',
  'iovalkey',
  '@valkey/valkey-glide',
  '@keyv/redis',
  '@keyv/valkey',
  '@upstash/redis',
  '@nestjs-modules/ioredis',
  'cache-manager-redis-yet',
  'bentocache/drivers/redis',
];

const importing = (file, modules, message?) =>
  modules.map((module) => ({ file, code: `import { a } from '${module}';`, message }));

const REFUSED = [
  ...importing(SERVICE, REDIS_CLIENTS, USE_THE_CACHE),
  ...importing('apps/launcher/src/*.ts', ['ioredis'], USE_THE_CACHE),
  ...importing('apps/new/src/*.ts', ['ioredis'], USE_THE_CACHE),
  ...importing('libs/new/src/*.ts', ['ioredis'], USE_THE_CACHE),
  ...[
    `import Redis from 'ioredis';`,
    `import * as redis from 'redis';`,
    `export { Redis } from 'ioredis';`,
    `export * from 'ioredis';`,
    `await import('ioredis');`,
  ].map((code) => ({ file: SERVICE, code, message: USE_THE_CACHE })),

  ...[CACHE, STACK, 'libs/new/src/*.ts', 'libs/new/src/*.spec.ts'].flatMap((file) =>
    importing(file, ['#catalog/app.js', '../../../apps/drill/src/main.js'], 'never imports an app'),
  ),
  ...importing(
    SERVICE,
    [
      '#local-stack',
      '../../../../libs/local-stack/src/index.js',
      '../../../drill/src/main.js',
      '../../../launcher/src/main.js',
      '../trending/testing/marketplaces.js',
    ],
    'The service ships without',
  ),
  ...importing(SERVICE, ['../../../../libs/cache/src/index.js'], 'Import the cache as #cache'),
  ...importing(CORE, ['../redis/keys.js', './../index.js', '#cache'], 'rest of the repository'),
  ...importing(
    CORE,
    ['@nestjs/common', 'fastify', 'node:http', 'https', 'ioredis', 'redis', 'prom-client'],
    'The core knows nothing of',
  ),
  ...[CACHE, CORE].flatMap((file) => importing(file, ['pg', 'pg-pool'], 'nothing of Postgres')),
];

const ALLOWED = [
  ...[
    CACHE,
    STACK,
    'apps/drill/src/*.ts',
    'test/support/*.ts',
    'apps/catalog-api/src/*.spec.ts',
    'apps/catalog-api/src/testing/*.ts',
  ].flatMap((file) => importing(file, ['ioredis'])),
  ...importing(SERVICE, ['#cache', 'pg', './redis-trust.js', '../outbox/redis-trust.js']),
  ...importing('apps/catalog-api/src/*.spec.ts', ['#local-stack']),
  ...importing('apps/drill/src/*.ts', ['#catalog/app.js', '#local-stack']),
  ...importing('apps/launcher/src/*.ts', ['#local-stack']),
  ...importing(CACHE, ['../core/store.js', '@nestjs/common', 'prom-client']),
  ...importing(CORE, ['./store.js', 'lru-cache', 'node:crypto']),
  ...importing('libs/cache/src/core/*.spec.ts', ['../testing/fleet.js', '#local-stack']),
  ...importing(STACK, ['pg']),
];

const CASES = [...REFUSED, ...ALLOWED];
const pathOf = (example) => example.file.replace('*', `case-${CASES.indexOf(example)}`);

let folder;
let diagnostics;

// One run of the linter, with the real rules, over a tree that has a file for each case.
beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), 'import-rules-'));
  await copyFile(join(ROOT, '.oxlintrc.json'), join(folder, '.oxlintrc.json'));
  for (const example of CASES) {
    const path = join(folder, pathOf(example));
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, example.code);
  }
  const options = { cwd: folder, preferLocal: true, localDir: ROOT, reject: false };
  const report = JSON.parse((await execa('oxlint', ['--format=json'], options)).stdout);
  if (report.number_of_files !== CASES.length) throw new Error('Some cases were not linted');
  diagnostics = report.diagnostics.filter(({ code }) => code.includes('no-restricted-imports'));
});
afterAll(() => rm(folder, { recursive: true }));

const refusalsOf = (example) => diagnostics.filter(({ filename }) => filename === pathOf(example));

it.each(REFUSED)('refuses $code in $file', (example) => {
  expect(refusalsOf(example)).toMatchObject([
    { severity: 'error', help: expect.stringContaining(example.message) },
  ]);
});

it.each(ALLOWED)('allows $code in $file', (example) => {
  expect(refusalsOf(example)).toEqual([]);
});

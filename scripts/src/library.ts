import assert from 'node:assert/strict';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { checkGeneratedTests } from './generated-tests.js';
import { checkExamples, checkFirstExample, createApp, type AppKind } from './nest-app.js';
import { CHECKOUT, pack } from './project.js';
import { checkSnippets } from './snippets.js';
import { LIBRARY_NAME } from './sources.js';
import { checkStandalone } from './standalone.js';
import { checkTypeOrm } from './typeorm.js';

type Step = (app: string, kind: AppKind) => Promise<void>;

/** Each step builds on what the one before has left in the app. */
const STEPS: Step[] = [checkGeneratedTests, checkFirstExample, checkExamples];

const APPS: (AppKind & { steps: Step[] })[] = [
  { nest: 10, format: 'cjs', ioredis: 5, steps: STEPS },
  { nest: 11, format: 'cjs', ioredis: 6, steps: [...STEPS, checkTypeOrm] },
  { nest: 12, format: 'esm', ioredis: 6, steps: STEPS },
  // Below Node 24.9, its Jest cannot load Nest 12 itself.
  { nest: 12, format: 'cjs', ioredis: 5, steps: [checkFirstExample] },
];

/** Installs the packed library in new projects, and compiles and runs its manual's examples there. */
export async function checkLibrary(folder: string): Promise<void> {
  const tarball = await pack(join(CHECKOUT, 'libs/cache'), folder);
  await checkSnippets(join(folder, 'snippets'), tarball);
  const standalone = join(folder, 'standalone');
  await checkStandalone(standalone, tarball);
  await assertShipsNoTests(join(standalone, 'node_modules', LIBRARY_NAME));
  for (const { steps, ...kind } of APPS) {
    const app = await createApp(folder, tarball, kind);
    for (const step of steps) await step(app, kind);
  }
}

async function assertShipsNoTests(installed: string): Promise<void> {
  const files = await readdir(installed, { recursive: true });
  assert.deepEqual(
    files.filter((file) => /^(src|dist\/(cjs\/)?testing)|\.spec\./.test(file)),
    [],
  );
}

import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { LIBRARY_NAME } from './sources.js';

export type Format = 'esm' | 'cjs';

const IN_ANOTHER_PACKAGE = new RegExp(`^node_modules/(?!${LIBRARY_NAME}/)`);

/** `skipLibCheck` is off, but only this package and the app answer for their declarations. */
export async function checkStrictTypes(app: string): Promise<void> {
  const tsc = join(app, 'node_modules/.bin/tsc');
  // The generated tsconfig turns these off by name, which `--strict` would not override.
  const strict = ['--strict', '--strictNullChecks', '--noImplicitAny', '--strictBindCallApply'];
  const { stdout, failed, message } = await execa({ cwd: app, lines: true, reject: false })`${tsc}
    --project tsconfig.build.json --noEmit --incremental false --pretty false --skipLibCheck false ${strict}`;
  assert.ok(!failed || stdout.length > 0, message);
  assert.deepEqual(
    stdout.filter((line) => /^\S/.test(line) && !IN_ANOTHER_PACKAGE.test(line)),
    [],
  );
}

export async function assertFormat(file: string, format: Format): Promise<void> {
  assert.equal((await readFile(file, 'utf8')).includes('require(') ? 'cjs' : 'esm', format);
}

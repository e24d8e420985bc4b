import assert from 'node:assert/strict';
import { cp, mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { CHECKOUT } from './project.js';

export const LIBRARY_NAME = 'nestjs-stampede-cache';

/** A TypeScript block whose first line names its file. */
const EXAMPLE = /^```ts\n\/\/ (src\/\S+)\n(.*?)^```/gms;

/** Lays folders of `scripts/consumer` over the project. */
export async function copySources(project: string, ...folders: string[]): Promise<void> {
  for (const folder of folders) {
    await cp(join(CHECKOUT, 'scripts/consumer', folder), project, { recursive: true });
  }
}

/** Writes the installed README's examples as they stand: those whose path is matched. */
export async function writeExamples(project: string, paths: RegExp): Promise<void> {
  const readme = await readFile(join(project, 'node_modules', LIBRARY_NAME, 'README.md'), 'utf8');
  const examples = [...readme.matchAll(EXAMPLE)].filter(([, path]) => paths.test(path!));
  assert.ok(examples.length > 0, `The README has no example that matches ${paths}`);
  for (const [, path, code] of examples) {
    await mkdir(join(project, dirname(path!)), { recursive: true });
    await writeFile(join(project, path!), code!);
  }
}

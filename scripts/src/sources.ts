import assert from 'node:assert/strict';
import { cp, mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { CHECKOUT } from './project.js';

export const LIBRARY_NAME = 'nestjs-stampede-cache';

const SHIPPED_PAGES = ['README.md', 'REFERENCE.md'];

const TYPESCRIPT_BLOCK = /^ *```(?:ts|typescript)[^\n]*\n(.*?)^ *```/gms;
const FILE_NAME = /^ *\/\/ (src\/\S+\.ts)\n/;

/** Lays folders of `scripts/consumer` over the project. */
export async function copySources(project: string, ...folders: string[]): Promise<void> {
  for (const folder of folders) {
    await cp(join(CHECKOUT, 'scripts/consumer', folder), project, { recursive: true });
  }
}

/** Writes the manual's examples whose path is matched, as they stand, and returns those paths. */
export async function writeExamples(project: string, paths: RegExp): Promise<string[]> {
  const examples = [...(await readExamples(project))].filter(([path]) => paths.test(path));
  assert.ok(examples.length > 0, `The manual has no example that matches ${paths}`);
  for (const [path, code] of examples) {
    await mkdir(join(project, dirname(path)), { recursive: true });
    await writeFile(join(project, path), code);
  }
  return examples.map(([path]) => path);
}

/** Each block's code by its path. A block with no path of its own would go unchecked, so it fails. */
async function readExamples(project: string): Promise<Map<string, string>> {
  const shipped = SHIPPED_PAGES.map((page) => join(project, 'node_modules', LIBRARY_NAME, page));
  const examples = new Map<string, string>();
  for (const page of shipped) {
    for (const [, code = ''] of (await readFile(page, 'utf8')).matchAll(TYPESCRIPT_BLOCK)) {
      const path = FILE_NAME.exec(code)?.[1];
      assert.ok(path, `${page}: start this block with a line such as "// src/name.ts":\n${code}`);
      assert.ok(!examples.has(path), `${page}: another block is already named ${path}`);
      examples.set(path, code);
    }
  }
  return examples;
}

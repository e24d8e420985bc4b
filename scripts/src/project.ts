import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';

export const CHECKOUT: string = fileURLToPath(new URL('../..', import.meta.url));
const NPM_TIMEOUT_MS = 600_000;

/** Packs the package in `source`, and returns the tarball's path. */
export async function pack(source: string, destination: string): Promise<string> {
  const { stdout } = await execa({
    cwd: source,
    lines: true,
  })`npm pack --loglevel error --pack-destination ${destination}`;
  return join(destination, stdout.at(-1)!);
}

/** Makes an empty project in `folder`, and installs the packages as a user would. */
export async function install(folder: string, packages: string[]): Promise<void> {
  await mkdir(folder);
  await writeFile(join(folder, 'package.json'), '{ "private": true }');
  await npm(folder, 'install', ...packages);
}

/** Runs npm with peer conflicts as errors, whatever the user's own settings say. */
export async function npm(cwd: string, ...args: string[]): Promise<void> {
  const flags = [
    '--loglevel=error',
    '--no-audit',
    '--no-fund',
    '--no-force',
    '--no-legacy-peer-deps',
  ];
  await execa({ cwd, stdin: 'ignore', timeout: NPM_TIMEOUT_MS })`npm ${flags} ${args}`;
}

export function assertNotInstalled(project: string, names: string[]): void {
  assert.deepEqual(
    names.filter((name) => existsSync(join(project, 'node_modules', name))),
    [],
  );
}

/** As in "ioredis 5.8.2, rxjs 7.8.2". */
export async function versions(project: string, names: string[]): Promise<string> {
  const describe = async (name: string): Promise<string> => {
    const manifest = await readFile(join(project, 'node_modules', name, 'package.json'), 'utf8');
    return `${name} ${(JSON.parse(manifest) as { version: string }).version}`;
  };
  return (await Promise.all(names.map(describe))).join(', ');
}

export function passed(what: string): void {
  console.log(`ok  ${what}`);
}

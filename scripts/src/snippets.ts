import { join } from 'node:path';
import { execa } from 'execa';
import { install, npm, passed } from './project.js';
import { copySources, writeExamples } from './sources.js';

/** The compiler, and whatever the examples import. */
const PACKAGES = [
  'typescript@6',
  '@types/node@20',
  '@types/pg@8',
  '@nestjs/common@12',
  '@nestjs/core@12',
  '@nestjs/cache-manager@12',
  'cache-manager@7',
  'class-validator',
  'prom-client',
  'typeorm@1',
];

const FLAGS = [
  '--noEmit',
  '--strict',
  '--skipLibCheck',
  '--experimentalDecorators',
  '--emitDecoratorMetadata',
];

/** Compiles every TypeScript block of the manual, including those that no other step runs. */
export async function checkSnippets(project: string, tarball: string): Promise<void> {
  await install(project, [tarball, ...PACKAGES]);
  await npm(project, 'pkg', 'set', 'type=module');
  await copySources(project, 'data', 'examples');
  const files = await writeExamples(project, /./);
  const tsc = join(project, 'node_modules/.bin/tsc');
  await execa({ cwd: project })`${tsc} --module nodenext --types node ${FLAGS} ${files}`;
  passed(`all ${files.length} TypeScript blocks of the manual compile`);
}

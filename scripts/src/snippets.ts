import { join } from 'node:path';
import { execa } from 'execa';
import { install, npm, passed } from './project.js';
import { copySources, writeExamples } from './sources.js';

/** The compiler, and whatever the examples import. */
const PACKAGES = [
  'typescript@6',
  '@types/node@20',
  '@nestjs/common@12',
  '@nestjs/core@12',
  '@prisma/client@7',
  'class-validator',
  'dataloader@2',
  'mongoose@9',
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

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { execa } from 'execa';
import { startRedis } from '#local-stack';
import { assertFormat } from './compile.js';
import { assertNotInstalled, install, npm, passed, versions } from './project.js';
import { copySources, writeExamples } from './sources.js';

/** Runs the README's job in a project that has no Nest. */
export async function checkStandalone(project: string, tarball: string): Promise<void> {
  await install(project, [tarball, 'typescript@6', '@types/node@20']);
  assertNotInstalled(project, ['@nestjs', 'rxjs', 'reflect-metadata', 'prom-client']);
  await copySources(project, 'standalone', 'data');
  await writeExamples(project, /job/);
  for (const format of ['esm', 'cjs'] as const) {
    await npm(project, 'pkg', 'set', `type=${format === 'esm' ? 'module' : 'commonjs'}`);
    await execa({ cwd: project })`${join(project, 'node_modules/.bin/tsc')}`;
    await assertFormat(join(project, 'dist/job.js'), format);
    await runJob(project);
    passed(`no Nest, ${format}: /standalone with ${await versions(project, ['ioredis'])}`);
  }
}

/** Each load gives a new number, so two runs agree only through Redis. */
async function runJob(cwd: string): Promise<void> {
  const redis = await startRedis();
  const run = async (): Promise<string> =>
    (await execa({ cwd, env: { REDIS_URL: redis.url }, timeout: 60_000 })`node dist/job.js`).stdout;
  const first = await run();
  assert.match(first, /\d/);
  assert.equal(await run(), first);
  await redis.stop();
}

import assert from 'node:assert/strict';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { npm, passed } from './project.js';
import { copySources, LIBRARY_NAME, writeExamples } from './sources.js';

/** Caches the generated route, and runs the generated tests and their set-up unchanged. */
export async function checkGeneratedTests(app: string): Promise<void> {
  await edit(join(app, 'src/app.controller.ts'), 'Cached, defineCache', {
    from: '@Get()',
    to: `@Get() @Cached(defineCache({ name: 'hello', fresh: '1m' }), { audience: 'everyone' })`,
  });
  await edit(join(app, 'src/app.module.ts'), 'StampedeCacheModule', {
    from: 'imports: []',
    to: 'imports: [StampedeCacheModule.forRoot({ redis: false })]',
  });
  await writeExamples(app, /caching-in-tests/);
  await copySources(app, 'tests');
  await npm(app, 'test');
  await npm(app, 'run', 'test:e2e');
  passed('  the generated unit and e2e tests with @Cached, and a codec');
}

async function edit(
  file: string,
  imports: string,
  { from, to }: { from: string; to: string },
): Promise<void> {
  const code = await readFile(file, 'utf8');
  assert.ok(code.includes(from), `${file} lacks ${from}`);
  await writeFile(file, `import { ${imports} } from '${LIBRARY_NAME}';\n${code.replace(from, to)}`);
}

import { build } from 'esbuild';

/** The packages that an entry point of the built library imports as it loads. */
async function packagesOf(entry: string) {
  const entryPoints = [`libs/cache/dist/${entry}.js`];
  const options = { bundle: true, write: false, metafile: true, packages: 'external' } as const;
  const { metafile } = await build({ entryPoints, platform: 'node', ...options });
  return Object.values(metafile.inputs)
    .flatMap(({ imports }) => imports)
    .filter(({ external, kind }) => external && kind === 'import-statement')
    .map(({ path }) => path);
}

test('the standalone entry point loads no Nest, and neither loads an optional peer', async () => {
  const [standalone, whole] = [await packagesOf('standalone'), await packagesOf('index')];
  expect(whole).toContain('@nestjs/core');
  expect(standalone.filter((name) => /nestjs|rxjs/.test(name))).toEqual([]);
  expect(
    whole.filter((name) => /prom-client|schedule|internal|fastify|express/.test(name)),
  ).toEqual([]);
});

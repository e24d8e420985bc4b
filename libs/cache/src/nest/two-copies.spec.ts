import { cp, mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { inProcess } from '../testing/in-process.js';

let folder: string;
beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), 'second-copy-'));
  await cp('libs/cache/dist', join(folder, 'dist'), { recursive: true });
  await symlink(resolve('node_modules'), join(folder, 'node_modules'));
  await writeFile(join(folder, 'package.json'), '{ "type": "module" }');
});
afterAll(() => rm(folder, { recursive: true }));

test('decorators from a second copy of the package work with the module of the first', async () => {
  const program = `
    const { Controller, Get, Module } = await import('@nestjs/common');
    const { NestFactory } = await import('@nestjs/core');
    const { StampedeCacheModule } = await import('#cache');
    const { Cacheable, Cached, Invalidates } = await import(input);

    const total = defineCache({ name: 'total', fresh: '1m' });
    let loads = 0;
    class Totals {
      async route() { return [++loads]; }
      async method() { return [++loads]; }
      async write() {}
    }
    const decorate = (name, ...decorators) => {
      const descriptor = Object.getOwnPropertyDescriptor(Totals.prototype, name);
      Object.defineProperty(Totals.prototype, name, Reflect.decorate(decorators, Totals.prototype, name, descriptor));
    };
    decorate('route', Get(), Cached(total, { audience: 'everyone' }));
    decorate('method', Cacheable(total));
    decorate('write', Invalidates(total));
    Controller()(Totals);
    class Root {}
    Module({ imports: [StampedeCacheModule.forRoot({ redis: false })], controllers: [Totals] })(Root);

    const app = await NestFactory.create(Root, { logger: false });
    await app.listen(0, '127.0.0.1');
    const read = async () => [...(await (await fetch(await app.getUrl())).json()), ...(await app.get(Totals).method())];
    const seen = [await read(), await read(), await app.get(Totals).write().then(read)];
    await app.close();
    print(seen);`;
  expect(await inProcess(program, join(folder, 'dist/index.js'))).toEqual([
    [1, 2],
    [1, 2],
    [3, 4],
  ]);
});

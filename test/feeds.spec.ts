import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { execa } from 'execa';
import fc from 'fast-check';
import { startApp, type TestApp } from './support/app.js';
import { LISTINGS, useImporter } from './support/import.js';
import { blocked, hold } from './support/locks.js';
import { listing } from './support/records.js';
import { ADMIN_TOKEN, useServers } from './support/servers.js';

const servers = useServers();
const importer = useImporter(servers);
const { refusal, rows, run } = importer;
let app: TestApp;
beforeAll(async () => void (app = await startApp(servers, { DATABASE_URL: importer.url })));

const at = (hour: number) => new Date(Date.UTC(2025, 0, 1, hour)).toISOString();
const fileOf = (...rest: string[]) => [LISTINGS, ...rest].join('\n');
const line = (id: string, price: number | string = 100) =>
  `${id},kiln,ceramics,Stoneware mug,${price},12`;
const stored = async (column: string) => (await rows('listings')).map((row) => row[column]);
const post = (fields: object) => app.admin.post('/listings').send(listing(fields));

it('ends in the newest state, in whatever order webhooks and exports arrive', async () => {
  const ids = ['a', 'b', 'c'];
  const change = fc.record({
    id: fc.constantFrom(...ids),
    priceCents: fc.integer({ min: 1, max: 3 }),
    status: fc.constantFrom('active', 'active', 'archived'),
  });
  const stories = fc.array(change, { minLength: 3, maxLength: 8 }).chain((changes) => {
    const moments = fc.array(fc.nat(changes.length - 1), { minLength: 1, maxLength: 3 });
    return fc.tuple(moments, moments).chain(([exports, repeats]) => {
      const events = [
        ...[...changes.keys(), ...repeats].map((moment) => ['webhook', moment] as const),
        ...exports.map((moment) => ['export', moment] as const),
      ];
      return fc.tuple(
        fc.constant(changes),
        fc.shuffledSubarray(events, { minLength: events.length }),
      );
    });
  });
  const converges = fc.asyncProperty(stories, async ([changes, events]) => {
    await importer.database.query('DELETE FROM listings');
    const stateAfter = (moment: number) =>
      ids.flatMap((id) => changes.slice(0, moment + 1).findLast((each) => each.id === id) ?? []);
    for (const [kind, moment] of events) {
      const onSale = stateAfter(moment).filter(({ status }) => status === 'active');
      if (kind === 'webhook')
        await post({ ...changes[moment], updatedAt: at(2 * moment) }).expect(200);
      else if (onSale.length > 0) {
        const file = fileOf(...onSale.map(({ id, priceCents }) => line(id, priceCents)));
        await run('listings', file, {
          asOf: at(2 * moment + 1),
          archiveMissing: true,
          force: true,
        });
      }
    }
    const ended = (await rows('listings')).map(({ id, price_cents, status }) => ({
      id,
      priceCents: Number(price_cents),
      status,
    }));
    expect(ended).toEqual(stateAfter(changes.length));
  });
  await fc.assert(converges, { seed: 20_270_104, numRuns: 40, endOnFailure: true });
});

describe('updatedAt', () => {
  const ways = {
    POST: (fields) => post(fields),
    'a batch PATCH': (fields) => app.admin.patch('/listings').send([{ id: 'mug', ...fields }]),
    PATCH: (fields) => app.admin.patch('/listings/mug').send(fields),
  };
  it.each(Object.entries(ways))('decides whether %s applies', async (_, write) => {
    const skips = async (priceCents: number, updatedAt?: string | null) =>
      Boolean((await write({ priceCents, updatedAt }).expect(200)).body.skipped);
    expect([await skips(1, at(5)), await skips(2, at(4)), await skips(3, at(5))]).toEqual([
      false,
      true,
      false,
    ]);
    expect([await skips(3, at(7)), await skips(4, at(6)), await stored('price_cents')]).toEqual([
      false,
      true,
      ['3'],
    ]);
    const soon = new Date(Date.now() + 240_000).toISOString();
    const sooner = new Date(Date.now() + 120_000).toISOString();
    expect([await skips(5, null), await skips(6, at(8)), await skips(7, soon)]).toEqual([
      false,
      true,
      false,
    ]);
    expect([await skips(8), await skips(9, sooner), await stored('price_cents')]).toEqual([
      false,
      true,
      ['8'],
    ]);
    await write({ updatedAt: new Date(Date.now() + 360_000) }).expect(400, /five minutes ahead/);
  });

  it('is left alone by an untimed import, and an unchanged one writes nothing', async () => {
    await post({ updatedAt: at(1) });
    await run('listings', fileOf(line('mug', 7)));
    const version = () =>
      importer.database.query('SELECT xmin::text, xmax::text, updated_at FROM listings');
    const before = await version();
    await run('listings', fileOf(line('mug', 7)), { asOf: at(9), archiveMissing: true });
    expect([await version(), await stored('updated_at')]).toEqual([before, [new Date(at(1))]]);
  });

  it.each([{}, { update: true }])(
    'keeps what is written while an import with %j waits',
    async (options) => {
      await run('listings', fileOf(line('a'), line('b'), line('gone')));
      const release = await hold(
        importer.database,
        "SELECT FROM listings WHERE id = 'a' FOR UPDATE",
      );
      const importing = run('listings', fileOf(line('a', 1), line('b', 1), line('mug', 1)), {
        ...options,
        archiveMissing: true,
      });
      await blocked(importer.database, 1);
      for (const id of ['b', 'gone']) await post({ id, priceCents: 2 }).expect(200);
      await release();
      expect(await importing).toMatchObject({ changed: 2, skipped: 1, missing: { count: 0 } });
      expect([await stored('price_cents'), await stored('status')]).toEqual([
        ['1', '2', '2', '1'],
        Array(4).fill('active'),
      ]);
    },
  );
});

describe('--archive-missing', () => {
  const archiveMissing = true;
  const archived = async () =>
    (await rows('listings')).filter(({ status }) => status === 'archived').map(({ id }) => id);
  let rejects: string;
  beforeEach(async () => {
    rejects = join(await mkdtemp(join(tmpdir(), 'feeds-')), 'rejects.csv');
    await run('listings', fileOf(...['a', 'b', 'c', 'd', 'e'].map((id) => line(id))));
  });
  afterEach(() => rm(join(rejects, '..'), { recursive: true }));

  it('archives what is missing or dropped, spares what is rejected or newer, and brings back', async () => {
    await post({ id: 'e', updatedAt: at(2) });
    const file = fileOf(
      line('a'),
      line('b', 'free'),
      line('c').replace('kiln', 'unknown'),
      line('d'),
    );
    const options = { archiveMissing, rejects, except: ['id=d'], asOf: at(1) };
    expect(await run('listings', file, options)).toMatchObject({
      missing: { firstIds: ['d', 'mug'] },
    });
    expect(await archived()).toEqual(['d', 'mug']);
    expect(await refusal('listings', await readFile(rejects), { archiveMissing })).toMatch(
      'only rejected rows',
    );
    await run('listings', fileOf(...['a', 'b', 'c', 'd', 'e'].map((id) => line(id))), {
      archiveMissing,
    });
    expect(await archived()).toEqual(['mug']);
  });

  it.each([
    ['over half', fileOf(line('a'), line('b')), {}, /lacks 4 of the 6.*\n.*--force/],
    ['no rows', fileOf(), { force: true }, /no row to import/],
    ['no bytes', '', { force: true }, /empty/],
    ['a broken quote', fileOf(line('a'), '"b'), { force: true }, /never closed/],
    ['a cut-off archive', gzipSync(fileOf(line('a'))).subarray(0, -4), { force: true }, /cut off/],
    [
      'a row without a sure id',
      fileOf(line('a'), line('1.2E+15')),
      { force: true },
      /cannot tell what is missing/,
    ],
    ['a dry run', fileOf(line('a')), { force: true, dryRun: true }, /imported 1/],
  ])('archives nothing for %s', async (_, file, options, message) => {
    expect(await refusal('listings', file, { archiveMissing, rejects, ...options })).toMatch(
      message,
    );
    expect(await archived()).toEqual([]);
  });
});

it("follows the guide's shop through three days", async () => {
  await importer.database.query('DELETE FROM listings');
  for (const table of ['categories', 'sellers', 'listings'])
    await run(table, await readFile(`samples/${table}.csv`));
  const guide = await readFile('docs/your-data.md', 'utf8');
  const section = /## Three days[^]*?\n## /.exec(guide)![0];
  const script = [...section.matchAll(/```sh\n([^]*?)```/g)].map(([, block]) => block).join('');
  const local = script
    .replaceAll('npx catalog', `"${process.execPath}" apps/catalog-api/dist/main.js`)
    .replaceAll('localhost:3000', app.url);
  const env = { DATABASE_URL: importer.url, ADMIN_TOKEN, no_proxy: '*' };
  const { stdout } = await execa('bash', ['-e', '-c', local], { env });
  const promised = script.match(/(?<=^# ).*/gm)!;
  expect(promised.filter((text) => !stdout.includes(text))).toEqual([]);
  const onSale = (await rows('listings')).filter(({ status }) => status === 'active');
  expect([promised.length, onSale.map(({ id }) => id)]).toEqual([6, ['mug-1', 'vase-1']]);
});

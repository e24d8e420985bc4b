import { copyFile, mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { check } from 'prettier';
import { leadOverPeers, ratio } from '../bench/findings.js';
import { RACE } from '../bench/report.js';
import { Findings } from './findings.js';
import { DOCS, Page } from './page.js';
import { summaryLine } from './summary.js';

describe('the page', () => {
  const SETTING = { hardware: 'Hardware: an abacus.', versions: 'Versions: Beads 1.' };
  const TABLE = { part: 'routes', columns: ['Row', 'Figure'], names: ['a', 'b', 'c'] };
  let folder: string;
  let path: string;
  let page: Page;

  const text = () => readFile(path, 'utf8');
  const prose = async () => (await text()).replace(/<!-- begin.*?<!-- end/gs, '');
  /** A part's lines, without a table's padding and rule. */
  const part = async (name: string) =>
    (await text())
      .split(new RegExp(`<!-- \\w+ ${name} -->`))[1]!
      .split('\n')
      .filter((line) => /[^-| ]/.test(line))
      .map((line) => line.replace(/ +/g, ' '));

  beforeEach(async () => {
    folder = await mkdtemp(join(tmpdir(), 'figures-'));
    path = join(folder, 'figures.md');
    await copyFile(new URL('figures.md', DOCS), path);
    page = new Page(path, SETTING);
  });
  afterEach(() => rm(folder, { recursive: true }));

  it('keeps its prose and other parts, names the machine once, and stays formatted', async () => {
    const before = await prose();
    await page.replace('incident', 'First');
    await page.replaceLines(TABLE, 'a', [['≥ 2 µs']]);
    await page.replace('history', 'It cost $& and $1');
    expect(await prose()).toBe(before);
    expect([await part('incident'), await part('history')]).toEqual([
      ['First'],
      ['It cost $& and $1'],
    ]);
    expect((await text()).match(/abacus|Beads/g)).toEqual(['abacus', 'Beads']);
    expect(await check(await text(), { filepath: path })).toBe(true);
  });

  it("replaces one name's lines, and keeps the others' in order", async () => {
    await page.replaceLines(TABLE, 'c', [['x | y'], ['**4**']]);
    await page.replaceLines(TABLE, 'a', [['1'], ['2']]);
    await page.replaceLines(TABLE, 'a', [['3']]);
    expect(await part('routes')).toEqual([
      '| Row | Figure |',
      '| `a` | 3 |',
      '| `c` | x \\| y |',
      '| | **4** |',
    ]);
  });

  it.each([
    ['a name that is gone', { names: ['b'] }],
    ['other columns', { columns: ['Row', 'Time'] }],
  ])('drops the lines of %s', async (_, changes) => {
    await page.replaceLines(TABLE, 'a', [['1']]);
    await page.replaceLines({ ...TABLE, ...changes }, 'b', [['2']]);
    expect((await part('routes')).slice(1)).toEqual(['| `b` | 2 |']);
  });

  it("drops another machine's figures", async () => {
    await page.replace('incident', 'Old');
    await new Page(path, { ...SETTING, hardware: 'A slide rule' }).replace('history', 'New');
    expect(await Promise.all(['incident', 'history', 'hardware'].map(part))).toEqual([
      [],
      ['New'],
      ['A slide rule'],
    ]);
  });

  it('refuses a part that it does not have', async () => {
    await expect(page.replace('absent', '')).rejects.toThrow('<!-- begin absent -->');
  });
});

describe('a race', () => {
  const COST = 'µs a call';
  const samples = (cost, p99) => [{ [COST]: cost, 'calls a second': 1e6 / cost, 'p99 ms': p99 }];
  const series = { ours: samples(10, 1), slow: samples(40, 2), fast: samples(15, 3) };
  const lines = (ratios) => RACE.lines('Work', { series, ratios }).map((cells) => cells.join('|'));

  it('has one line, for the best peer, with a miss in bold', () => {
    const leads = (target?) => leadOverPeers(series, COST, ['slow', 'fast'], target);
    expect(lines(leads({ atLeast: 2 }))).toEqual(['Work|10 µs|100,000|fast|15 µs|**1.5**|≥ 2']);
    expect(lines(leads())).toEqual(['Work|10 µs|100,000|fast|15 µs|1.5|']);
  });

  it('has a line for each further target', () => {
    const ratios = [
      ratio(series, COST, ['slow', 'fast'], { atLeast: 2 }),
      ratio(series, 'p99 ms', ['ours', 'slow'], { atMost: 1 }),
      { label: 'MB', value: NaN, atMost: 5 },
    ];
    expect(lines(ratios)).toEqual([
      'Work|15 µs|66,700|slow|40 µs|2.67|≥ 2',
      'the same, in p99 ms|1 ms|100,000|slow|2 ms|0.5|≤ 1',
      'the same: MB|**NaN**|||||≤ 5',
    ]);
  });

  it('has a line even with nothing to compare', () => {
    expect(lines([])).toEqual(['Work|10 µs|100,000||||']);
  });
});

it("a drill's line tells of a broken promise that is not among its figures", () => {
  const findings = new Findings();
  const line = () => summaryLine({ story: 'Story', shows: ['Reads'] }, findings);
  findings.note('Reads', 12_345);
  findings.inTime('Recovery', 120, 100, 30);
  expect(line()).toEqual(['Story', 'Reads: 12,345', '', 'Held']);
  findings.none('Failed', ['one']);
  expect(line().at(-1)).toBe('**Broken.** Failed: **1**');
});

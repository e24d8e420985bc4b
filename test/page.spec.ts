import { mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { type Browser, chromium, type Page } from 'playwright-core';
import { pathOf, waitUntil } from '#local-stack';
import { startApp, useApp } from './support/app.js';
import { category, listing, review, sale, seller, stock } from './support/records.js';
import { useServers } from './support/servers.js';

const MARKUP = '<img src=x onerror="document.title=1"><b>Mug</b> &amp; more';
const LONG_WORD = 'W'.repeat(200);
const PHONE = { width: 320, height: 640 };

const servers = useServers();
const app = useApp(servers);
let browser: Browser;
let page: Page;
/** Uncaught errors, and whatever the page's own policy had to block. */
let faults: string[];

const hoursAgo = (hours: number) => new Date(Date.now() - hours * 3_600_000).toISOString();
const sales = (listingId: string, count: number, hours: number) =>
  Array.from({ length: count }, (_, n) =>
    sale({ id: `${listingId}-${hours}-${n}`, listingId, soldAt: hoursAgo(hours) }),
  );

beforeAll(async () => {
  const post = (path: string, body: object) => app.admin.post(path).send(body).expect(200);
  await post('/categories', [category({ name: MARKUP }), category({ slug: 'tea', name: 'Tea' })]);
  await app.database.query(
    `UPDATE categories SET attributes = '{"emoji":"🍵"}' WHERE slug = 'tea'`,
  );
  await post('/sellers', seller());
  await post('/listings', [
    listing({ title: MARKUP, priceCents: 123_450 }),
    listing({ id: 'bowl', title: LONG_WORD, stock: 2, priceCents: Number.MAX_SAFE_INTEGER }),
    listing({ id: 'sencha', category: 'tea', stock: 0 }),
  ]);
  await post('/sales', [
    ...sales('mug', 15, 1),
    ...sales('bowl', 1, 1),
    ...sales('mug', 3, 200),
    ...sales('sencha', 1, 48),
  ]);
  await post('/reviews', review({ rating: 1, reviewedAt: hoursAgo(1) }));
  await app.admin.post('/admin/cache/trending/refresh').expect(200);
  browser = await chromium.launch({ executablePath: pathOf({ command: 'chromium' } as never) });
  page = await browser.newPage({ viewport: PHONE });
  page.setDefaultTimeout(10_000);
  page.on('pageerror', ({ message }) => faults.push(message));
  page.on('console', (line) => /Content Security/.test(line.text()) && faults.push(line.text()));
  await page.clock.install();
});
beforeEach(() => void (faults = []));
afterEach(async () => {
  await page.unrouteAll();
  if (faults.length > 0) throw new Error(faults.join('\n'));
});
afterAll(() => browser?.close());

const texts = (selector: string) => page.locator(`${selector}:visible`).allTextContents();

const answered = () => page.locator('#history span').first().waitFor();
const chosenWindow = () => page.locator('#windows :checked').inputValue();
const boxOf = async (selector: string) => (await page.locator(selector).first().boundingBox())!;

async function open(url = app.url) {
  await page.goto(url);
  await answered();
}

/** Skips the pauses between polls. */
function pollUntil(selector: string, pattern: RegExp) {
  return waitUntil(async () => {
    await page.clock.fastForward(2000);
    return pattern.test((await texts(selector)).join());
  }, `${selector} to match ${pattern}`);
}

describe('the page at /', () => {
  it('shows the block, the factors of each score, and how the cache answered', async () => {
    await open();
    // 16 sales after 3, and one review of one star.
    expect(await texts('.category:first-child dd')).toEqual(['4.000', '2.000', '0.7000', '5.600']);
    expect(await texts('.price')).toEqual(['1,234.50', '90,071,992,547,409.91']);
    expect(await texts('.sales')).toEqual([
      '16 sales, 3 the window before',
      '1 sale, 0 the window before',
    ]);
    expect(await texts('#meaning')).toEqual([
      expect.stringMatching(/own copy|all processes share/),
    ]);
    expect(await texts('.stock')).toEqual(['2 left']);
    expect(await texts('.picture')).toEqual(['<', '🍵']);
    expect(await texts('.category:last-child .none')).toHaveLength(1);
    expect(await texts('.none')).toHaveLength(1);
    expect(await texts('.cache dd')).toEqual([
      expect.stringMatching(/^(Memory|Redis)$/),
      expect.stringMatching(/^\d+ ms$/),
      expect.stringMatching(/^\d+ s$/),
      expect.stringMatching(/^\d+ min \d+ s$/),
    ]);
  });

  it('keeps markup as text, and a long word inside the width of a phone', async () => {
    await open();
    expect(await texts('.name')).toEqual([MARKUP, 'Tea']);
    expect(await texts('.title')).toEqual([MARKUP, LONG_WORD]);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(PHONE.width);
  });

  it('allows no other host', async () => {
    const { headers } = await app.http.get('/').expect(200);
    expect(headers['content-security-policy']).toMatch(/^default-src 'self';/);
  });

  it('keeps the signs clear of the figures on a phone, and the commands beside their result', async () => {
    await open();
    const gaps = await page.evaluate<number[]>(`{
      const [rating, score] = ['.rating', '.score'].map((name) => document.querySelector(name));
      score.textContent = '1,234';
      const sign = parseFloat(getComputedStyle(score, '::before').width);
      const [before, own] = [rating, score].map((each) => each.getBoundingClientRect());
      [own.left - sign - before.right + 0.1, -parseFloat(getComputedStyle(score, '::before').left) - sign + 0.1];
    }`);
    expect(Math.min(...gaps)).toBeGreaterThan(0);
    await page.getByText('Try to cause a stampede').click();
    expect((await boxOf('#stampede pre')).y - (await boxOf('#history')).y).toBeLessThan(400);
  });

  it("opens a row to the listing's whole title and its id, and keeps it open", async () => {
    await open();
    const title = page.locator('.title', { hasText: LONG_WORD });
    const isCut = () => title.evaluate((each: any) => each.scrollHeight > each.clientHeight);
    expect(await isCut()).toBe(true);
    await title.click();
    await app.admin.patch('/listings/bowl').send({ stock: 3 }).expect(200);
    await pollUntil('.stock', /3 left/);
    expect([await isCut(), await texts('.id')]).toEqual([false, ['bowl']]);
  });

  it('works by keyboard', async () => {
    await open();
    for (const key of ['Tab', 'Tab', 'Tab', 'ArrowLeft']) await page.keyboard.press(key);
    await pollUntil('.name', /more$/);
    const key = `${app.settings.cacheNamespace}:trending:v3:24h`;
    expect(await page.locator('.key').allTextContents()).toEqual([key, key]);
    expect(await servers.redis.call('EXISTS', key)).toBe(1);

    for (const key of ['Shift+Tab', 'Enter']) await page.keyboard.press(key);
    await page.waitForURL(`${app.url}/docs`, { waitUntil: 'commit' });
  });

  it('keeps the window and the shelf in its address', async () => {
    await open();
    await page.getByLabel('30 days').check();
    await page.reload();
    await page.getByRole('link', { name: MARKUP }).click();
    await page.locator('.shelf').waitFor();
    expect([await chosenWindow(), await texts('.name')]).toEqual(['30d', [MARKUP]]);
    expect(await texts('.title')).toEqual([MARKUP, LONG_WORD]);

    await page.goBack();
    await pollUntil('.sales', /^19 sales/);
    expect(await chosenWindow()).toBe('30d');
    await page.goBack();
    await pollUntil('.sales', /^16 sales/);
    expect(await chosenWindow()).toBe('7d');

    await open(`${app.url}/?window=junk&category=nothing`);
    await pollUntil('#problem', /404. There is no trending category "nothing"/);
  });

  it("shows nothing of the last window while another's answer is awaited", async () => {
    await open();
    await app.admin.post('/admin/cache/trending/refresh').expect(200);
    await pollUntil('#rebuilt', /^Rebuilt at/);
    await page.route('**/home?*', () => {});
    await page.getByLabel('24 hours').check();
    expect(await texts(':is(#loading, .name, .cache dd, #rebuilt)')).toEqual([
      'Loading…',
      'Loading…',
      ...'–––'.split(''),
      'This page asks again every two seconds.',
    ]);
  });

  it("keeps the block through a 503, shows the answer's text, and recovers", async () => {
    await open();
    const { body: json } = await app.http.get('/home');
    await page.route('**/home?*', (route) => route.fulfill({ status: 502, body: '<html>' }));
    await pollUntil('#problem', /^The service answered 502. Below is its last answer.$/);
    const refusal = { status: 503, json: { detail: 'Too busy.' } };
    await page.route('**/home?*', (route) => route.fulfill(refusal));
    await pollUntil('#problem', /503. Too busy./);
    expect(await texts('.name')).toHaveLength(2);
    expect(await texts('#source')).toEqual(['No answer']);

    const headers = { 'cache-status': 'StampedeCache; hit; ttl=-4; detail=stale' };
    await page.route('**/home?*', (route) => route.fulfill({ json, headers }));
    await pollUntil(':is(#problem, #source, #next)', /^Stale copy,Due now$/);
  });

  it('shows an image only if it needs no other host', async () => {
    const { body: json } = await app.http.get('/home');
    json.categories[0].attributes = {
      image: 'data:image/svg+xml,<svg xmlns="http://www.w3.org/2000/svg"/>',
    };
    json.categories[0].listings[0].attributes = { image: '/page/icon.svg' };
    json.categories[0].listings[1].attributes = { image: `${app.metricsUrl}/bowl.png` };
    await page.route('**/home?*', (route) => route.fulfill({ json }));
    await open();
    await page.locator('#cards img').nth(1).waitFor();
    expect(await page.locator('#cards img').count()).toBe(2);
  });

  it('shows the first sale of an empty catalog', async () => {
    const shop = await startApp(servers);
    await open(shop.url);
    expect(await texts('#empty h2')).toEqual(['Nothing is trending yet']);
    await stock(shop);
    await waitUntil(async () => (await shop.http.get('/health/ready')).ok, 'the rankings');
    await shop.admin.post('/admin/cache/trending/refresh').expect(200);
    await shop.admin
      .post('/sales')
      .send(sales('mug', 1, 0))
      .expect(200);
    await pollUntil(':is(.sales, #empty)', /^1 sale, 0 the window before$/);
    await shop.stop();
  });

  it('says why there are no prices when Postgres stops, wherever the page is scrolled to', async () => {
    await open();
    await servers.postgres.kill();
    try {
      await pollUntil('#problem', /^Prices are withheld.* Postgres does not answer\.$/);
      expect(await texts('.price')).toEqual(['No price now', 'No price now']);
      expect(await page.locator('.cache.troubled').count()).toBe(1);
      await page.locator('#formula').scrollIntoViewIfNeeded();
      expect((await boxOf('#problem')).y).toBeGreaterThanOrEqual(0);
    } finally {
      await servers.postgres.restart();
    }
    await pollUntil('#problem', /^$/);
  });
});

describe('/docs', () => {
  it("fits a phone's width, and leads back to the page", async () => {
    const phone = await browser.newPage({ viewport: PHONE, isMobile: true });
    await phone.goto(`${app.url}/docs`);
    await phone.getByText('Catalog API').first().waitFor();
    await phone.locator('.opblock').first().waitFor();
    expect(await phone.evaluate('innerWidth')).toBe(PHONE.width);
    await phone.getByRole('link', { name: 'Home page' }).click();
    await phone.waitForURL(`${app.url}/`);
    await phone.close();
  });
});

describe('the commands, as copied into a new terminal beside npm start', () => {
  let folder: string;
  let launcher: ReturnType<typeof execa>;
  let banner = '';
  const env = () => ({ PATH: `${folder}:${process.env.PATH}` });
  const run = (command: string) =>
    execa('sh', ['-c', command], { cwd: folder, env: env(), extendEnv: false });
  const copied = (selector: string) => page.locator(selector).first().innerText();

  beforeAll(async () => {
    folder = await mkdtemp(join(tmpdir(), 'page-'));
    await symlink(resolve('samples'), join(folder, 'samples'));
    const npx = `#!/bin/sh\nshift\nexec node "${resolve('apps/catalog-api/dist/main.js')}" "$@"\n`;
    await writeFile(join(folder, 'npx'), npx, { mode: 0o755 });
    launcher = execa(process.execPath, [resolve('apps/launcher/dist/main.js')], {
      cwd: folder,
      env: { ...env(), PORT: '0', METRICS_PORT: '0', DEMO_DATA: 'false', SHUTDOWN_DELAY: '1ms' },
      extendEnv: false,
      reject: false,
    });
    launcher.stdout!.on('data', (chunk) => (banner += chunk));
    await waitUntil(() => banner.includes('Ctrl-C'), 'the banner', 50_000);
  });
  beforeEach(() => open(/Home page +(\S+)/.exec(banner)![1]));
  afterAll(async () => {
    launcher.kill();
    await launcher;
    await rm(folder, { recursive: true, force: true, maxRetries: 10 });
  });

  it('drop the key from the banner', async () => {
    expect((await run(/redis-cli .+/.exec(banner)![0])).stdout).toBe('1');
    await pollUntil('#rebuilt', /^Rebuilt at/);
  });

  it('drop the key of the chosen window, and nobody waits', async () => {
    await page.getByLabel('30 days').check();
    await answered();
    await page.getByText('Try to cause a stampede').click();
    expect((await run(await copied('#stampede pre'))).stdout).toBe('1');
    await pollUntil('#rebuilt', /^Rebuilt at/);
    expect(await texts('#history [data-kind=waited]')).toEqual([]);
  });

  it('fill the empty catalog', async () => {
    expect(await copied('#demo')).toBe('DEMO_DATA=true npm start -- --reset');
    await run(await copied('#import'));
    await pollUntil('.name', /^Ceramics/);
  });
});

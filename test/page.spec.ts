import { execa } from 'execa';
import { type Browser, chromium, type Page } from 'playwright-core';
import { pathOf, waitUntil } from '#local-stack';
import { banner } from '../apps/launcher/src/banner.js';
import { startApp, type TestApp, useApp } from './support/app.js';
import { category, listing, review, sale, seller } from './support/records.js';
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
    listing({ id: 'bowl', title: LONG_WORD, stock: 2 }),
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

async function open({ url }: TestApp = app) {
  await page.goto(url);
  await page.locator('#history span').first().waitFor();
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
    expect(await texts('.category:first-child dd')).toEqual(['4.00', '2.00', '0.70', '5.60']);
    expect(await texts('.price')).toEqual(['1,234.50', '24.00']);
    expect(await texts('.stock')).toEqual(['2 left']);
    expect(await texts('.picture')).toEqual(['<', '🍵']);
    expect(await texts('.category:last-child .none')).toHaveLength(1);
    expect(await texts('.none')).toHaveLength(1);
    expect(await texts('.cache dd')).toEqual([
      expect.stringMatching(/^(Pod memory|Redis)$/),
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

  it('works by keyboard', async () => {
    await open();
    for (const key of ['Tab', 'Tab', 'Tab', 'ArrowLeft']) await page.keyboard.press(key);
    await page.locator('.name', { hasText: 'Tea' }).waitFor({ state: 'detached' });
    const key = `${app.settings.cacheNamespace}:trending:v3:24h`;
    expect(await texts('.key')).toEqual([key, key]);
    expect(await servers.redis.call('EXISTS', key)).toBe(1);

    for (const key of ['Shift+Tab', 'Enter']) await page.keyboard.press(key);
    await page.waitForURL(`${app.url}/docs`, { waitUntil: 'commit' });
  });

  it.each([
    ['page', async () => (await texts('.side pre'))[0]],
    ['banner', () => /redis-cli .+/.exec(bannerOf(app))[0]],
  ])('shows the rebuild after the command on the %s', async (_, command) => {
    await open();
    const env = { REDIS_URL: servers.redis.url };
    expect((await execa('sh', ['-c', await command()], { env })).stdout).toBe('1');
    await pollUntil('#rebuilt', /^Rebuilt at/);
    expect(await texts('#history [data-kind=waited]')).toEqual([]);
  });

  it('keeps the block through a 503, and recovers to an answer without prices', async () => {
    await open();
    const json = (await app.http.get('/home')).body;
    await page.route('**/home?*', (route) => route.fulfill({ status: 503 }));
    await pollUntil('#problem', /503/);
    expect(await texts('.name')).toHaveLength(2);
    expect(await texts('#tier')).toEqual(['No answer']);

    for (const each of json.categories[0].listings) {
      Object.assign(each, { priceCents: null, stock: null });
    }
    const headers = { 'cache-status': 'StampedeCache; hit; ttl=-4; detail=stale' };
    await page.route('**/home?*', (route) => route.fulfill({ json, headers }));
    await pollUntil('.price', /^No price now,No price now$/);
    expect(await texts(':is(#problem, .stock, #tier, #next)')).toEqual(['Stale copy', 'Due now']);
  });

  it('says what to do when the catalog is empty', async () => {
    await open();
    expect(await texts('#empty')).toEqual([]);
    await open(await startApp(servers));
    expect(await texts('#empty')).toEqual([expect.stringContaining('npx catalog seed')]);
  });
});

/** What `npm start` would print if it had started this app's servers. */
function bannerOf({ settings, url, metricsUrl }: TestApp) {
  return banner({
    settings: {
      CACHE_NAMESPACE: settings.cacheNamespace,
      TRENDING_WINDOWS: settings.windows,
    } as never,
    env: { ADMIN_TOKEN: '', DATABASE_URL: settings.databaseUrl, REDIS_URL: settings.redisUrl },
    apiUrl: url,
    metricsUrl,
  });
}

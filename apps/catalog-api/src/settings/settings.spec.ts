import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readEnvironment } from './environment.js';
import { Settings } from './settings.js';

const required = { DATABASE_URL: 'postgres://db/catalog', REDIS_URL: 'redis://cache' };
const settings = (variables = {}) => new Settings({ ...required, ...variables });

describe('Settings', () => {
  it('has defaults', () => {
    expect(settings()).toEqual({
      databaseUrl: required.DATABASE_URL,
      redisUrl: required.REDIS_URL,
      host: '127.0.0.1',
      port: 3000,
      metricsPort: 9090,
      adminTokens: [],
      dbPoolMax: 10,
      trending: { staleUntil: '1h', loadTimeout: '30s' },
      windows: [
        { name: '24h', hours: 24, freshMs: 600_000 },
        { name: '7d', hours: 168, freshMs: 600_000 },
        { name: '30d', hours: 720, freshMs: 600_000 },
      ],
      defaultWindow: { name: '7d', hours: 168, freshMs: 600_000 },
      cacheNamespace: 'catalog',
      corsOrigins: [],
      shutdownDelayMs: 2000,
    });
  });

  it('reads lists with padding, and origins as browsers send them', () => {
    const [old, next] = ['a'.repeat(16), 'b'.repeat(16)];
    const { adminTokens, corsOrigins } = settings({
      ADMIN_TOKEN: `${old} , ${next},`,
      CORS_ORIGINS: 'HTTPS://Shop.Example:443/, http://localhost:5173',
    });
    expect(adminTokens).toEqual([old, next]);
    expect(corsOrigins).toEqual(['https://shop.example', 'http://localhost:5173']);
  });

  it.each(['1h@30s,2d', ' 1H @ 30 seconds ; 2D, '])('reads the windows %j', (TRENDING_WINDOWS) => {
    const { windows, defaultWindow } = settings({ TRENDING_WINDOWS, TRENDING_FRESH: '1m' });
    expect(windows).toEqual([
      { name: '1h', hours: 1, freshMs: 30_000 },
      { name: '2d', hours: 48, freshMs: 60_000 },
    ]);
    expect(defaultWindow.name).toBe('1h');
  });

  it.each([
    ['DATABASE_URL', 'postgresql://me@/catalog?host=/run/postgresql'],
    ['REDIS_URL', 'rediss://me:secret@cache'],
    ['REDIS_URL', 'redis+cluster://a:1,b:2'],
    ['REDIS_URL', 'rediss+sentinel://a:1,b:2/main'],
    ['TRENDING_FRESH', '1.5 Minutes'],
    ['TRENDING_FRESH', '1h'],
    ['CORS_ORIGINS', '*'],
  ])('accepts %s=%s', (name, value) => {
    expect(() => settings({ [name]: value })).not.toThrow();
  });

  it.each([
    ['DATABASE_URL', undefined, 'is required'],
    ['DATABASE_URL', 'postgres://me:pass/word@db/catalog', 'Percent-encode'],
    ['REDIS_URL', 'cache:6379', 'must start with redis://'],
    ['PORT', '65536', 'from 0 to 65535'],
    ['PORT', '0x50', 'whole number'],
    ['METRICS_PORT', '3000', 'must differ from PORT'],
    ['DB_POOL_MAX', '-0', 'from 1'],
    ['ADMIN_TOKEN', `${'a'.repeat(16)},short`, '16 characters'],
    ['ADMIN_TOKEN', 'a token with spaces in it', 'without spaces'],
    ['TRENDING_FRESH', '600', 'with a unit'],
    ['TRENDING_FRESH', '0s', 'positive'],
    ['TRENDING_FRESH', 'soon', 'such as'],
    ['TRENDING_LOAD_TIMEOUT', '1y', 'at most 24d'],
    ['TRENDING_STALE_UNTIL', '9m', 'not be shorter than TRENDING_FRESH'],
    ['TRENDING_WINDOWS', '90m', 'whole hours or days'],
    ['TRENDING_WINDOWS', '2h@30', 'whole hours or days'],
    ['TRENDING_WINDOWS', '2h@soon', 'whole hours or days'],
    ['TRENDING_WINDOWS', '2h@2h', 'TRENDING_STALE_UNTIL'],
    ['TRENDING_WINDOWS', '2h@1ms', 'below a second'],
    ['TRENDING_WINDOWS', '48h,2d', 'two windows of one length'],
    ['TRENDING_WINDOWS', '367d', 'no window over 366d'],
    ['TRENDING_WINDOWS', '1h,2h,3h,4h,5h,6h,7h,8h,9h', 'at most 8'],
    ['CACHE_NAMESPACE', 'a:{b}', '1 to 64'],
    ['CORS_ORIGINS', 'shop.test', 'origins without a path'],
    ['CORS_ORIGINS', 'https://shop.test/home', 'origins without a path'],
  ])('refuses %s=%s without quoting it', (name, value, reason) => {
    const start = () => settings({ [name]: value });
    expect(start).toThrow(new RegExp(`^Bad settings:\n  ${name} .*$`));
    expect(start).toThrow(reason);
    expect(start).not.toThrow(String(value));
  });
});

describe('readEnvironment', () => {
  const folder = mkdtempSync(join(tmpdir(), 'settings-'));
  const file = join(folder, '.env');
  afterAll(() => rmSync(folder, { recursive: true }));

  it('puts the environment over the file, and takes an empty value as unset', () => {
    writeFileSync(file, '\uFEFFA=file\r\n\r\nexport B = "file" # note\r\nC=\r\n');
    expect(readEnvironment({ A: ' process ', B: '', D: ' ' }, file)).toEqual({
      A: 'process',
      B: 'file',
    });
  });

  it('refuses a file that it would misread', () => {
    writeFileSync(file, '\uFEFFPORT=1', 'utf16le');
    expect(() => readEnvironment({}, file)).toThrow('cannot be read as UTF-8');
  });
});

import { z } from 'zod';
import { Settings } from '../settings/settings.js';
import { trendingQuery } from './trending.schemas.js';
import { WindowPipe } from './window.pipe.js';

const settings = new Settings({ DATABASE_URL: 'postgres://db/shop', REDIS_URL: 'redis://cache' });
const read = (query: object) => new WindowPipe(settings).transform(trendingQuery.parse(query));

it.each([
  [{}, { window: '7d', limit: 20 }],
  [
    { window: '', limit: '' },
    { window: '7d', limit: 20 },
  ],
  [
    { window: '24H', limit: '1' },
    { window: '24h', limit: 1 },
  ],
  [
    { window: ' 30d ', limit: '100', utm_source: 'mail' },
    { window: '30d', limit: 100 },
  ],
])('reads the query %j', (query, expected) => {
  expect(read(query)).toEqual(expected);
});

it('refuses a window that is not kept, and names those that are', () => {
  expect(() => read({ window: '1y' })).toThrow('window must be one of 24h, 7d, 30d');
});

it.each([
  ['window', ['7d', '24h']],
  ['limit', '0'],
  ['limit', '101'],
  ['limit', '2.5'],
  ['limit', 'ten'],
  ['limit', ['1', '2']],
])('refuses %s=%j and names the parameter', (name, value) => {
  expect(trendingQuery.safeParse({ [name]: value }).error?.issues).toMatchObject([
    { path: [name] },
  ]);
});

it('documents both parameters as optional, and the limit with its range and default', () => {
  const { required, properties } = z.toJSONSchema(trendingQuery, { io: 'input' });
  expect(required).toBeUndefined();
  expect(properties).toMatchObject({
    limit: { type: 'integer', minimum: 1, maximum: 100, default: 20 },
  });
});

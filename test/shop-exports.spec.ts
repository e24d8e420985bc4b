import { readFileSync } from 'node:fs';
import { split } from 'shlex';
import { blocked, hold } from './support/locks.js';
import { LISTINGS, SALES, useImporter } from './support/import.js';
import { useServers } from './support/servers.js';

const importer = useImporter(useServers());
const { load, refusal, rows } = importer;
const sample = (name: string) => readFileSync(`samples/exports/${name}.csv`);
const valuesOf = async (table: string, ...columns: string[]) =>
  (await rows(table))
    .filter(({ id }) => id !== 'mug')
    .map((row) =>
      columns.map((name) => (row[name] instanceof Date ? row[name].toISOString() : row[name])),
    );

/** Adds the options that each refusal suggests first, until the file is imported. */
async function followSuggestions(table: string, file: string | Buffer, options = {}) {
  const given: Record<string, string[]> = {
    map: [],
    default: [],
    translate: [],
    inherit: [],
    only: [],
    ...options,
  };
  for (let tries = 0; tries < 6; tries++) {
    const message = await refusal(table, file, given);
    if (message.startsWith('imported')) return given;
    const words = split(
      /--(map|default|translate|inherit|only) .*?(?=, or |$)/m.exec(message)?.[0] ?? '',
    );
    while (words.length > 0)
      given[words.shift()!.slice(2)]!.push(words.shift()!.replace('SELLER', 'kiln'));
  }
  throw new Error(await refusal(table, file, given));
}

async function loadShopifyProducts() {
  const file = sample('shopify-products');
  const inherit = ['Handle=Title,Vendor,Type,Status'];
  await load('categories', file, { inherit, map: ['slug=Type', 'name=Type'] });
  await load('sellers', file, { inherit, map: ['id=Vendor', 'name=Vendor'] });
  return load('listings', file, {
    inherit,
    map: [
      'id=Variant SKU',
      'product_id=Handle',
      'seller_id=Vendor',
      'category=Type',
      'price=Variant Price',
      'stock=Variant Inventory Qty',
      'attributes.image=Image Src',
    ],
    translate: ['status=draft:archived', 'stock=negative:0'],
    except: ['Variant SKU='],
  });
}

describe('products', () => {
  it('of Shopify', async () => {
    await loadShopifyProducts();
    expect(
      await valuesOf(
        'listings',
        'id',
        'product_id',
        'category',
        'title',
        'stock',
        'status',
        'attributes',
      ),
    ).toEqual([
      ['CAP-L', 'cap', 'clothing-hats', 'Linen cap', 2, 'archived', {}],
      ['CAP-S', 'cap', 'clothing-hats', 'Linen cap', 9, 'archived', { image: 'cap.jpg' }],
      [
        'HOOD-M',
        'hoodie',
        'clothing-hoodies',
        'Wool hoodie',
        0,
        'active',
        { image: 'hoodie-back.jpg' },
      ],
      [
        'HOOD-S',
        'hoodie',
        'clothing-hoodies',
        'Wool hoodie',
        4,
        'active',
        { image: 'hoodie-front.jpg' },
      ],
    ]);
    expect(await rows('categories')).toContainEqual(
      expect.objectContaining({ slug: 'clothing-hats', name: 'Clothing > Hats' }),
    );
  });

  it('of WooCommerce', async () => {
    const file = sample('woocommerce-products');
    await load('categories', file, {
      map: ['slug=Categories', 'name=Categories'],
      except: ['Categories='],
    });
    await load('listings', file, {
      inherit: ['Parent=Categories'],
      map: [
        'id=SKU',
        'product_id=Parent',
        'title=Name',
        'category=Categories',
        'price=Regular price',
        'status=Published',
      ],
      default: ['seller_id=kiln', 'stock=1'],
      translate: ['status=1:active,0:archived,-1:archived', 'stock=negative:0'],
      except: ['Type=variable'],
    });
    expect(
      await valuesOf('listings', 'id', 'product_id', 'category', 'price_cents', 'stock', 'status'),
    ).toEqual([
      ['CAP-S', null, 'clothing-hats', '1950', 1, 'archived'],
      ['HOOD-M', 'HOOD', 'clothing-hoodies', '5900', 0, 'active'],
      ['HOOD-S', 'HOOD', 'clothing-hoodies', '5900', 4, 'active'],
    ]);
  });
});

describe('orders', () => {
  const timezone = 'America/Los_Angeles';
  const shopify = {
    map: [
      'id=Name+Lineitem sku',
      'listing_id=Lineitem sku',
      'quantity=Lineitem quantity',
      'sold_at=Created at',
      'buyer_id=Email',
    ],
  };
  beforeEach(loadShopifyProducts);

  it.each([
    [
      'shopify',
      '09:07:47',
      { ...shopify, inherit: ['Name=Financial Status'], only: ['Financial Status=paid'] },
    ],
    [
      'etsy',
      '08:00:00',
      {
        map: ['id=Transaction ID', 'listing_id=SKU', 'sold_at=Sale Date', 'buyer_id=Buyer'],
        dateOrder: 'mdy',
        timezone,
      },
    ],
    [
      'amazon',
      '09:07:47',
      {
        map: ['id=order id+sku', 'listing_id=sku', 'sold_at=date/time'],
        only: ['type=Order'],
        timezone,
      },
    ],
    [
      'ebay',
      '08:00:00',
      {
        map: [
          'id=Order Number+Custom Label',
          'listing_id=Custom Label',
          'sold_at=Sale Date',
          'buyer_id=Buyer Username',
        ],
        inherit: ['Order Number=Sale Date'],
        except: ['Custom Label='],
        timezone,
      },
    ],
  ])('of %s', async (shop, time, options) => {
    await load('sales', sample(`${shop}-orders`), options);
    const sales = await valuesOf('sales', 'listing_id', 'quantity', 'sold_at');
    expect(sales.sort((a, b) => Number(a[1]) - Number(b[1]))).toEqual([
      ['CAP-S', 1, `2026-12-01T${time}.000Z`],
      ['HOOD-S', 2, `2026-12-01T${time}.000Z`],
    ]);
  });

  it.each([{ only: ['Financial Status=paid'] }, { except: ['Financial Status=refunded'] }])(
    'with a status only on their first line are refused under %j, until it is inherited',
    async (filter) => {
      const given = await followSuggestions('sales', sample('shopify-orders'), {
        ...shopify,
        ...filter,
      });
      expect(given.inherit).toEqual(['Name=Financial Status']);
      expect(await valuesOf('sales', 'id')).toEqual([['#1001:CAP-S'], ['#1001:HOOD-S']]);
    },
  );

  it('are refused if a line stands apart from the one that has its status', async () => {
    const lines = ['1,a,paid', '2,b,paid', '1,c,'].map((line) => `${line},mug,1,1735689600`);
    const file = ['Order,id,State,listing_id,quantity,sold_at', ...lines].join('\n');
    const inherit = ['Order=State'];
    expect(await refusal('sales', file, { inherit, only: ['State=paid'] })).toMatch(/line 4.*Sort/);
    expect(await load('sales', file, { inherit, only: ['State=paid,'] })).toBe(3);
  });

  it('are never told to take their SKU alone for their id', async () => {
    expect(await refusal('sales', sample('shopify-orders'))).toMatch(
      "--map id=Name --map 'listing_id=Lineitem sku'",
    );
  });

  it('inherit nothing across a row that does not fit', async () => {
    const file =
      'Order,id,listing_id,quantity,sold_at,State\n1,a,mug,1,1735689600,paid,x\n1,b,mug,1,1735689600,';
    expect(
      await refusal('sales', file, { inherit: ['Order=State'], except: ['State=void'] }),
    ).toMatch('line 3: continues line 2');
  });
});

it("refuses a draft's variants that would pass for active, unless that is meant", async () => {
  const file = `Handle,${LISTINGS},status\ncap,a,kiln,ceramics,A,1,1,archived\ncap,b,kiln,ceramics,B,1,1,`;
  expect(await refusal('listings', file)).toMatch(/--inherit Handle=status\n.*--inherit Handle=$/);
  expect(await load('listings', file, { inherit: ['Handle='] })).toBe(2);
});

it('refuses a second currency, with the filter to add', async () => {
  const file =
    'id,seller_id,category,title,price,stock,Currency\na,kiln,ceramics,A,24,1,USD\nb,kiln,ceramics,B,2400,1,JPY';
  expect((await followSuggestions('listings', file)).only).toEqual(['Currency=USD']);
  expect(await valuesOf('listings', 'id')).toEqual([['a']]);
});

it('suggests columns that fit their values, and a stock that leaves listings on sale', async () => {
  const file =
    'id,Name,Date sale price starts,Sale price,Regular price,category\na,A,2026-11-27,,59,ceramics';
  await followSuggestions('listings', file);
  expect(await valuesOf('listings', 'title', 'price_cents', 'stock')).toEqual([['A', '5900', 1]]);
});

it('suggests options that take a draft and an oversold listing off sale', async () => {
  const file = (a: string, b: string) =>
    `${LISTINGS},status\na,kiln,ceramics,A,1,${a}\nb,kiln,ceramics,B,1,${b}\nc,kiln,ceramics,C,1,1,Available`;
  await followSuggestions('listings', file('5,active', '5,active'));
  await followSuggestions('listings', file('5,draft', '-1,active'));
  expect(await valuesOf('listings', 'stock', 'status')).toEqual([
    [5, 'archived'],
    [0, 'active'],
    [1, 'active'],
  ]);
});

it.each([
  ['Dec 1, 2026 1:07:47 AM PST', { timezone: 'America/Los_Angeles' }, '2026-12-01T09:07:47.000Z'],
  ['Nov 1, 2026 1:30:00 AM PDT', { timezone: 'America/Los_Angeles' }, '2026-11-01T08:30:00.000Z'],
  ['Nov 1, 2026 1:30:00 AM PST', { timezone: 'America/Los_Angeles' }, '2026-11-01T09:30:00.000Z'],
  ['1 Jul 2026 10:00:00 BST', { timezone: 'Europe/London' }, '2026-07-01T09:00:00.000Z'],
  ['2026-07-01 10:00 CEST', { timezone: 'Europe/Paris' }, '2026-07-01T08:00:00.000Z'],
  ['Oct-05-26', { timezone: 'UTC' }, '2026-10-05T00:00:00.000Z'],
  ['05-Oct-26', { timezone: 'UTC', dateOrder: 'dmy' }, '2026-10-05T00:00:00.000Z'],
  ['05-Oct-26', { timezone: 'UTC' }, /short year/],
  ['Dec 1, 2026 1:07:47 AM PST', {}, /several zones.*--timezone/],
  ['Dec 1, 2026 1:07:47 AM PST', { timezone: 'Europe/Paris' }, /Europe\/Paris is not/],
])('reads the time %s under %j as %s', async (time, options, expected) => {
  const message = await refusal('sales', `${SALES}\na,mug,1,"${time}"`, options);
  expect((await valuesOf('sales', 'sold_at'))[0]?.[0] ?? message).toMatch(expected);
});

it('makes slugs of names, and never one for two', async () => {
  const options = { map: ['slug=name'] };
  await load(
    'categories',
    `name\nKept_As-Is\nCafé & Thé\nМебель\nToys + Games\n陶器\n${'Long name > '.repeat(9)}end`,
    options,
  );
  expect((await valuesOf('categories', 'slug')).flat()).toEqual(
    expect.arrayContaining([
      'Kept_As-Is',
      'cafe-and-the',
      'mebel',
      'toys-games',
      expect.stringMatching(/^[\da-f]{8}$/),
      expect.stringMatching(/^long-name.{55}$/),
    ]),
  );
  await followSuggestions('categories', 'name\nHats/Caps\n"Hats, Caps"\nHats > Caps', options);
  for (const name of ['C++ books', 'C# books', '女装 T恤', '男装 T恤'])
    expect(await importer.run('categories', `name\n${name}`, options)).toMatchObject({ new: 1 });
  expect((await valuesOf('categories', 'slug')).flat()).toEqual(
    expect.arrayContaining(['hats-caps', 'hats-caps-2', 'hats-caps-3']),
  );
});

it('fills one attribute, keeps the others, and holds them to their limit', async () => {
  await importer.database.query(
    `UPDATE listings SET attributes = '{"image":"old.jpg","emoji":"☕"}'`,
  );
  const update = (image: string) =>
    [
      'listings',
      `id,Photo\nmug,${image}`,
      { update: true, map: ['attributes.image=Photo'] },
    ] as const;
  expect(await importer.run(...update('new.jpg'))).toMatchObject({ changed: 1 });
  expect(await importer.run(...update('new.jpg'))).toMatchObject({ unchanged: 1 });
  expect(await refusal(...update('x'.repeat(5000)))).toMatch(
    'line 2: its attributes must be at most',
  );
  expect(JSON.stringify((await rows('listings'))[0]!.attributes)).toBe(
    '{"image":"new.jpg","emoji":"☕"}',
  );
});

it('keeps an attribute that is written while the import waits for its row', async () => {
  const commit = await hold(importer.database, `UPDATE listings SET attributes = '{"emoji":"🍵"}'`);
  const options = { update: true, map: ['attributes.image=Photo'] };
  const importing = importer.run('listings', 'id,Photo\nmug,new.jpg', options);
  await blocked(importer.database, 1);
  await commit();
  await importing;
  expect((await rows('listings'))[0]!.attributes).toEqual({ emoji: '🍵', image: 'new.jpg' });
});

import { range } from 'd3-array';
import { randomExponential, randomLcg, randomLogNormal } from 'd3-random';
import { ASSORTMENT } from './assortment.js';
import { pick, weighted } from './chance.js';

const SELLERS = 2_000;
const LISTINGS = 100_000;
const ARCHIVE_EVERY = 25;
const MEAN_STOCK = 30;

const SHOP_MOODS = words(
  'Amber Blue Bright Copper Golden Green Little Misty Old Quiet Silver Wild',
);
const SHOP_PLACES = words(
  'Acorn Anchor Birch Canyon Cedar Fern Finch Harbor Heron Lantern Maple Meadow Orchard Otter ' +
    'Pebble Ridge River Willow',
);
const SHOP_TRADES = words(
  'Collective Depot Emporium Goods Market Mercantile Outfitters Store Supply Trading',
);
const SHOP_PROMISES = [
  'Orders placed by noon ship the same day.',
  'A small shop with a short list of things that last.',
  'Free returns within 30 days.',
  'Everything is packed without plastic.',
  null,
];
const BRANDS = words(
  'Aldwick Brisa Calloway Dunmore Elmstead Fennick Halden Isola Kestrel Larkfield Morrow Norvale ' +
    'Oriel Pellam Quarry Rowan Solvik Tamarack Verano Westmere',
);
const RANGES = words('Classic Essential Everyday Heritage Original Premium Select Signature');

/** A picture that needs no file. */
interface Picture {
  emoji: string;
}

// Rows are named as the tables' columns are.

export interface CategoryRow {
  slug: string;
  name: string;
  attributes: Picture;
}

export interface SellerRow {
  id: string;
  name: string;
  bio: string | null;
}

export interface ListingRow {
  id: string;
  seller_id: string;
  category: string;
  title: string;
  price_cents: number;
  stock: number;
  status: 'active' | 'archived';
  attributes: Picture;
}

export function demoCategories(): CategoryRow[] {
  return ASSORTMENT.map(([name, emoji]) => ({ slug: slugOf(name), name, attributes: { emoji } }));
}

export function demoSellers(scale: number): SellerRow[] {
  const random = randomLcg(0.1);
  return numberedIds('demo-shop', SELLERS * scale).map((id) => ({
    id,
    name: [SHOP_MOODS, SHOP_PLACES, SHOP_TRADES].map((list) => pick(list, random)).join(' '),
    bio: pick(SHOP_PROMISES, random),
  }));
}

export function demoListingIds(scale: number): string[] {
  return numberedIds('demo', LISTINGS * scale);
}

/** A few categories and shops hold many of the listings, and cheap goods outnumber dear ones. */
export function* demoListings(scale: number): Generator<ListingRow> {
  const random = randomLcg(0.2);
  const breadth = randomLogNormal.source(random)(0, 0.8);
  const markup = randomLogNormal.source(random)(0, 0.35);
  const stock = randomExponential.source(random)(1 / MEAN_STOCK);
  const pickKind = weighted(ASSORTMENT, ([, , dollars]) => breadth() / Math.cbrt(dollars));
  const sellers = demoSellers(scale);

  for (const [index, id] of demoListingIds(scale).entries()) {
    const [name, emoji, dollars, ...products] = pickKind(random);
    yield {
      id,
      seller_id: pick(sellers, random, 2).id,
      category: slugOf(name),
      title: [BRANDS, RANGES, products].map((list) => pick(list, random)).join(' '),
      price_cents: Math.ceil(dollars * markup()) * 100 - 1,
      stock: Math.floor(stock()),
      status: (index + 1) % ARCHIVE_EVERY === 0 ? 'archived' : 'active',
      attributes: { emoji },
    };
  }
}

function numberedIds(prefix: string, count: number): string[] {
  return range(Math.max(1, Math.round(count))).map((index) => `${prefix}-${index + 1}`);
}

function slugOf(name: string): string {
  return name.toLowerCase().replaceAll(/[^a-z0-9]+/g, '-');
}

function words(text: string): string[] {
  return text.split(' ');
}

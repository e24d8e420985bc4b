// `/home`, shelves and `/listings?ids=` on cache-manager: the ranking from memory, the records by one `mget`.
import { Controller, Get, Query, Req } from '@nestjs/common';
import { createCache } from 'cache-manager';
import { load, serve } from './nest-app.js';
import { keyvStore, TTL_MS } from './peers.js';

interface Listing {
  readonly id: string;
  readonly title: string;
  readonly priceCents: number;
  readonly stock: number;
  readonly status: string;
  readonly attributes: object;
}

interface Shelf {
  readonly listings: Pick<Listing, 'id'>[];
}

interface Block {
  readonly categories: Shelf[];
}

const rankings = createCache({ stores: [keyvStore('memory')], ttl: TTL_MS });
const records = createCache({ stores: [keyvStore('redis')], ttl: TTL_MS });

async function findMany(ids: string[]): Promise<Listing[]> {
  const found = await records.mget<Listing>(ids);
  for (const [index, id] of ids.entries()) {
    found[index] ??= await records.set(id, (await load(`/listings/${id}`)) as Listing);
  }
  return found as Listing[];
}

@Controller()
class MgetController {
  @Get('listings')
  async listings(@Query('ids') ids: string): Promise<object> {
    return { listings: await findMany(ids.split(',')), missing: [] };
  }

  /** Its ranking already names the listings to show, so it never reads past one that has gone. */
  @Get('home')
  async home(@Req() { url }: { url: string }): Promise<Block> {
    const ranking = await rankings.wrap(url, () => load(url) as Promise<Block>);
    const ids: string[] = [];
    for (const { listings } of ranking.categories) for (const { id } of listings) ids.push(id);
    const found = await findMany(ids);
    let next = 0;
    const categories = ranking.categories.map((category) => ({
      ...category,
      listings: offersAmong(found.slice(next, (next += category.listings.length))),
    }));
    return { ...ranking, categories };
  }

  @Get('shelves/:category')
  async shelf(@Req() { url }: { url: string }): Promise<Shelf> {
    const ranking = await rankings.wrap(url, () => load(url) as Promise<Shelf>);
    return {
      ...ranking,
      listings: offersAmong(await findMany(ranking.listings.map(({ id }) => id))),
    };
  }
}

function offersAmong(listings: Listing[]): Omit<Listing, 'status'>[] {
  return listings
    .filter(({ status, stock }) => status === 'active' && stock > 0)
    .map(({ id, title, priceCents, stock, attributes }) => ({
      id,
      title,
      priceCents,
      stock,
      attributes,
    }));
}

await serve(MgetController);

import type { Origin } from '../harness/client.js';
import type { Stack } from '../harness/stack.js';
import type { History } from './history.js';

/** The two fields of a listing that can carry a version. */
export const FIELDS = ['priceCents', 'stock'] as const;
export type Versions = Record<(typeof FIELDS)[number], number>;

export interface HomeBlock {
  readonly categories: {
    readonly slug: string;
    readonly listings: { id: string; priceCents: number | null; stock: number }[];
  }[];
}

type Shelf = Pick<HomeBlock['categories'][number], 'listings'>;
/** The pages that show the drill's listings. */
export type Page = '/home' | '/shelves/drill';

/** Reads and writes listings through pods. A call rejects unless it succeeds. */
export class Shop {
  constructor(private readonly stack: Stack) {}

  /** Creates the listings, with both versions at 0. */
  async open(pod: Origin, ids: readonly string[]): Promise<void> {
    const shared = { sellerId: 'drill', category: 'drill', priceCents: 0, stock: 0 };
    await this.stack.client.call(pod, 'POST /categories', { slug: 'drill', name: 'Drill' });
    await this.stack.client.call(pod, 'POST /sellers', { id: 'drill', name: 'Drill' });
    await this.stack.client.call(
      pod,
      'POST /listings',
      ids.map((id) => ({ id, title: id, ...shared })),
    );
  }

  /** Gives each listing a sale, and with that a place on the home page while it is in stock. */
  async rank(pod: Origin, ids: readonly string[]): Promise<void> {
    const soldAt = new Date(Date.now() - 3_600_000).toISOString();
    const sales = ids.map((id) => ({ id, listingId: id, quantity: 1, soldAt }));
    await this.stack.client.call(pod, 'POST /sales', sales);
    await this.stack.client.call(pod, 'POST /admin/cache/trending/refresh', {});
  }

  /** A listing that the page leaves out has no stock, and shows no price. */
  async readOn(page: Page, pod: Origin, id: string): Promise<Partial<Versions>> {
    const body = JSON.parse(await this.stack.client.call(pod, `GET ${page}`)) as HomeBlock | Shelf;
    const { listings } = 'categories' in body ? body.categories[0]! : body;
    const shown = listings.find((listing) => listing.id === id);
    if (shown?.priceCents === null) throw new Error(`${page} had no prices`);
    return shown ? { priceCents: shown.priceCents, stock: shown.stock } : { stock: 0 };
  }

  async read(pod: Origin, id: string): Promise<Versions> {
    const answer = await this.stack.client.call(pod, `GET /listings/${id}`);
    const { priceCents, stock } = JSON.parse(answer) as Versions;
    return { priceCents, stock };
  }

  async write(pod: Origin, id: string, changes: Partial<Versions>): Promise<void> {
    await this.stack.client.call(pod, `PATCH /listings/${id}`, changes);
  }
}

/** Has `history` check each version that `read` gives of the listing. */
export async function checkRead(
  history: History,
  id: string,
  read: () => Promise<Partial<Versions>>,
): Promise<void> {
  const reads = FIELDS.map((field) => ({ field, end: history.beginRead(`${id}.${field}`) }));
  const versions = await read();
  for (const { field, end } of reads) if (field in versions) end(versions[field]!);
}

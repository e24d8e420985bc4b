import { once } from 'node:events';
import { Agent, type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Pod } from '../harness/pod.js';
import type { Stack } from '../harness/stack.js';

const TIMEOUT_MS = 30_000;

/** A pod, or a load balancer. */
type Origin = Pick<Pod, 'url'>;

/** The two fields of a listing that can carry a version. */
export const FIELDS = ['priceCents', 'stock'] as const;
export type Versions = Record<(typeof FIELDS)[number], number>;

export interface HomeBlock {
  readonly categories: {
    readonly slug: string;
    readonly listings: { id: string; priceCents: number | null; stock: number }[];
  }[];
}

/** Reads and writes listings through pods. A call rejects unless it is answered with 200. */
export class Shop {
  private readonly agent: Agent = new Agent({ keepAlive: true, timeout: TIMEOUT_MS });

  constructor(private readonly stack: Stack) {}

  /** Creates the listings, with both versions at 0. */
  async open(pod: Origin, ids: readonly string[]): Promise<void> {
    const shared = { sellerId: 'drill', category: 'drill', priceCents: 0, stock: 0 };
    await this.send(pod, 'POST', '/categories', { slug: 'drill', name: 'Drill' });
    await this.send(pod, 'POST', '/sellers', { id: 'drill', name: 'Drill' });
    await this.send(
      pod,
      'POST',
      '/listings',
      ids.map((id) => ({ id, title: id, ...shared })),
    );
  }

  /** Gives each listing a sale, and with that a place on the home page while it is in stock. */
  async rank(pod: Origin, ids: readonly string[]): Promise<void> {
    const soldAt = new Date(Date.now() - 3_600_000).toISOString();
    const sales = ids.map((id) => ({ id, listingId: id, quantity: 1, soldAt }));
    await this.send(pod, 'POST', '/sales', sales);
    await this.send(pod, 'POST', '/admin/cache/trending/refresh', {});
  }

  /** A listing that the home page leaves out has no stock, and shows no price. */
  async readOnHomePage(pod: Origin, id: string): Promise<Partial<Versions>> {
    const { categories } = JSON.parse(await this.send(pod, 'GET', '/home')) as HomeBlock;
    const shown = categories[0]!.listings.find((listing) => listing.id === id);
    if (shown?.priceCents === null) throw new Error('/home had no prices');
    return shown ? { priceCents: shown.priceCents, stock: shown.stock } : { stock: 0 };
  }

  async read(pod: Origin, id: string): Promise<Versions> {
    return JSON.parse(await this.send(pod, 'GET', `/listings/${id}`)) as Versions;
  }

  async write(pod: Origin, id: string, changes: Partial<Versions>): Promise<void> {
    await this.send(pod, 'PATCH', `/listings/${id}`, changes);
  }

  private async send(pod: Origin, method: string, path: string, body?: object): Promise<string> {
    const headers = body && {
      authorization: `Bearer ${this.stack.adminToken}`,
      'content-type': 'application/json',
    };
    const outgoing = request(pod.url + path, { method, headers, agent: this.agent });
    outgoing.setTimeout(TIMEOUT_MS, () => outgoing.destroy(new Error('timed out')));
    outgoing.end(JSON.stringify(body));
    const [response] = (await once(outgoing, 'response')) as [IncomingMessage];
    // From here on, the body's stream reports a lost connection.
    outgoing.on('error', () => undefined);
    const answer = await text(response);
    if (response.statusCode === 200) return answer;
    throw new Error(`${method} ${path} answered ${response.statusCode}: ${answer}`);
  }
}

import { once } from 'node:events';
import { Agent, type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Pod } from './pod.js';

const TIMEOUT_MS = 30_000;

/** A pod, or a load balancer. */
export type Origin = Pick<Pod, 'url'>;

/** Calls the service's routes, with the admin token where they need it. */
export class Client {
  private readonly agent: Agent = new Agent({ keepAlive: true, timeout: TIMEOUT_MS });

  constructor(private readonly adminToken: string) {}

  /** Takes a route such as `POST /sales`, and resolves to its answer. Rejects unless it succeeds. */
  async call({ url }: Origin, route: string, body?: object): Promise<string> {
    const [method, path] = route.split(' ') as [string, string];
    const isPublic = method === 'GET' && !path.startsWith('/admin/');
    const headers = {
      ...(!isPublic && { authorization: `Bearer ${this.adminToken}` }),
      ...(body && { 'content-type': 'application/json' }),
    };
    const outgoing = request(url + path, { method, headers, agent: this.agent });
    outgoing.setTimeout(TIMEOUT_MS, () => outgoing.destroy(new Error('timed out')));
    outgoing.end(JSON.stringify(body));
    const [response] = (await once(outgoing, 'response')) as [IncomingMessage];
    // From here on, the body's stream reports a lost connection.
    outgoing.on('error', () => undefined);
    const answer = await text(response);
    if (response.statusCode! < 300) return answer;
    throw new Error(`${route} answered ${response.statusCode}: ${answer}`);
  }
}

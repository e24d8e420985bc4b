import type { IncomingHttpHeaders } from 'node:http';
import isFresh from 'fresh';
import { andThen, type Eventual } from '../core/eventual.js';
import type { Representation } from './representation.js';

export interface Response {
  readonly status: 200 | 304;
  /** Names and values in turn. */
  readonly headers: string[];
  readonly body: Buffer | undefined;
}

/** What Fastify's reply and Express's response have in common. */
export interface Reply {
  status(code: number): unknown;
  header(name: string, value: string): unknown;
  getHeader(name: string): unknown;
}

/** Completes `headers` with the representation's own, in the encoding that the client prefers. */
export function respond(
  representation: Representation,
  request: IncomingHttpHeaders,
  headers: string[],
): Eventual<Response> {
  const { etag, compressible, contentType } = representation;
  headers.push('etag', etag);
  if (compressible) headers.push('vary', 'Accept-Encoding');
  // Only this header is passed on: `fetch` adds `no-cache` to it, which would rule out a 304.
  const known = request['if-none-match'];
  if (known !== undefined && isFresh({ 'if-none-match': known }, { etag })) {
    return { status: 304, headers, body: undefined };
  }

  headers.push('content-type', contentType);
  const encoding = representation.encodingFor(request['accept-encoding']);
  if (encoding !== 'identity') headers.push('content-encoding', encoding);
  return andThen(representation.bodies[encoding] ?? representation.encode(encoding), (body) => {
    headers.push('content-length', String(body.length));
    return { status: 200, headers, body };
  });
}

/** Adds to the headers that the app has set. */
export function addHeaders(reply: Reply, headers: readonly string[]): void {
  for (let index = 0; index < headers.length; index += 2) {
    const name = headers[index]!;
    const own = reply.getHeader(name) as string | string[] | undefined;
    reply.header(name, combine(name, own?.toString(), headers[index + 1]!));
  }
}

/** The app's own `Cache-Control` and `Content-Type` stand. */
function combine(name: string, own: string | undefined, ours: string): string {
  if (own === undefined) return ours;
  if (name === 'vary') return `${own}, ${ours}`;
  return name === 'cache-control' || name === 'content-type' ? own : ours;
}

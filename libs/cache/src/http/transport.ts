import type { IncomingHttpHeaders } from 'node:http';
import isFresh from 'fresh';
import type { Eventual } from '../core/eventual.js';
import { encodingFor, type Representation } from './representation.js';

/** What Fastify's and Express's requests have in common. Nest adds `hosts`. */
export interface Request {
  readonly method: string;
  readonly headers: IncomingHttpHeaders;
  readonly query: Readonly<Record<string, unknown>>;
  readonly params: Readonly<Record<string, unknown>>;
  readonly hosts?: Readonly<Record<string, unknown>>;
}

/** What Fastify's reply and Express's response have in common. */
export interface Reply {
  readonly statusCode: number;
  readonly sent?: boolean;
  readonly headersSent?: boolean;
  status(code: number): unknown;
  header(name: string, value: string): unknown;
  getHeader(name: string): unknown;
  getHeaders(): object;
  removeHeader(name: string): unknown;
}

/**
 * The last two steps of a response: from body to text, and from text to bytes. A cached route
 * returns a body like any other, and these steps use its finished forms if it arrives unchanged.
 */
export interface Transport {
  /** Comes before anything else is done to the reply. */
  prepare(reply: Reply): void;
  /** Ends once the other requests that are ready have been read. */
  admit(): Eventual<void>;
  /** Whether a body would reach `JSON.stringify` with no hook, setting or wrapper of the app's. False in doubt. */
  sendsUnseen(reply: Reply): boolean;
  /** If the response's text turns out to be this one, it gets the ETag and the compressed forms. */
  offer(reply: Reply, representation: Representation): void;
  /** Calls `check` once the status and the cookies are final, and perhaps before. */
  beforeSending(reply: Reply, check: (reply: Reply) => void): void;
}

export function isSent(reply: Reply): boolean {
  return (reply.sent ?? reply.headersSent) === true;
}

export function addVary(reply: Reply, name: string): void {
  const own = reply.getHeader('vary') as string | string[] | undefined;
  reply.header('vary', own === undefined ? name : `${String(own)}, ${name}`);
}

/** Not so for an error, nor if the app has its own ETag or encoding. */
export function canFinish(reply: Reply, { text }: Representation, payload: unknown): boolean {
  return (
    payload === text &&
    reply.statusCode === 200 &&
    reply.getHeader('etag') === undefined &&
    reply.getHeader('content-encoding') === undefined
  );
}

/** Gives the bytes in the encoding that the client prefers, or `null` with a 304. */
export function finish(
  reply: Reply,
  representation: Representation,
  { method, headers }: Pick<Request, 'method' | 'headers'>,
): Eventual<Buffer | null> {
  const { etag } = representation;
  const compressible = representation.compressible && !forbidsTransform(reply);
  reply.header('etag', etag);
  if (compressible) addVary(reply, 'Accept-Encoding');
  // Only this header is passed on: `fetch` adds `no-cache` to it, which would rule out a 304.
  const known = headers['if-none-match'];
  if (known !== undefined && isFresh({ 'if-none-match': known }, { etag })) {
    reply.status(304);
    reply.removeHeader('content-type');
    // The framework drops the body of a HEAD itself, and Fastify must have one to measure.
    if (method !== 'HEAD') return null;
  }
  const encoding = compressible ? encodingFor(headers['accept-encoding']) : 'identity';
  if (encoding !== 'identity') reply.header('content-encoding', encoding);
  return representation.bodies[encoding] ?? representation.encode(encoding);
}

function forbidsTransform(reply: Reply): boolean {
  const control = reply.getHeader('cache-control') as string | string[] | undefined;
  return control !== undefined && /\bno-transform\b/i.test(String(control));
}

import type { FastifyReply } from 'fastify';
import { addHeaders, addOwnHeader, type Response } from './response.js';
import { isOrdinary, write } from './wire.js';

interface RouteContext {
  readonly onSend?: unknown;
  /** Nest always adds one. */
  readonly onResponse?: readonly unknown[];
}

/** These change how Node treats the body or the connection, which a replayed head would not. */
const FRAMING = new Set(['connection', 'transfer-encoding', 'trailer']);

const contextOf = privateField<RouteContext>('fastify.context');
const headersOf = privateField<object>('fastify.reply.headers');
const trailersOf = privateField<object | null>('fastify.reply.trailers');

/** Sends straight to Node if the app has done its part in the reply, and else through Fastify. */
export function send(reply: FastifyReply, response: Response): void {
  const complete = completed(reply, response);
  if (complete) return write(reply.raw, complete);
  addHeaders(reply, response.headers);
  void reply.status(response.status).send(response.body);
}

/**
 * For a reply that Nest will send, as it does whatever an interceptor returns: when it sends the
 * response's body, that goes straight to Node. False, with nothing done, if it needs Fastify.
 */
export function divert(reply: FastifyReply, response: Response): boolean {
  const complete = reply.statusCode === 200 && completed(reply, response);
  if (!complete) return false;
  const { send: ordinary } = reply as { send: (this: FastifyReply, body: unknown) => FastifyReply };
  reply.send = (body?: unknown): FastifyReply => {
    if (body !== response.body || reply.sent) return ordinary.call(reply, body);
    write(reply.raw, complete);
    return reply;
  };
  return true;
}

/** The response with the headers that the app has set, if nothing else of the app's is to come. */
function completed(reply: FastifyReply, response: Response): Response | undefined {
  const context = contextOf(reply.request);
  if (context?.onSend !== null || context.onResponse?.length !== 1) return undefined;
  const onReply = headersOf(reply); // `getHeaders` would take a tenth of the hit's time.
  if (onReply === undefined || trailersOf(reply) !== null || reply.sent) return undefined;
  if (!isOrdinary(reply.raw)) return undefined;
  const names = reply.raw.getHeaderNames();
  for (const name in onReply) if (!names.includes(name)) names.push(name);
  if (names.length === 0) return response;

  const headers = [...response.headers];
  for (const name of names) {
    const own = reply.getHeader(name);
    if (!isPlain(name, own)) return undefined;
    addOwnHeader(headers, name, own);
  }
  return { status: response.status, headers, body: response.body, etag: response.etag };
}

/** Node may refuse or re-encode any other header, and Fastify knows how to go on from there. */
function isPlain(name: string, value: unknown): value is string {
  return (
    typeof value === 'string' &&
    /^[ -~]*$/.test(value) &&
    /^[\w-]+$/.test(name) &&
    !FRAMING.has(name)
  );
}

/** Fastify has no public way to list a route's hooks. If a field goes, replies only get slower. */
function privateField<Value>(name: string): (owner: object) => Value | undefined {
  let key: symbol | undefined;
  return (owner) => {
    key ??= Object.getOwnPropertySymbols(owner).find(({ description }) => description === name);
    return key && (owner as Record<symbol, Value>)[key];
  };
}

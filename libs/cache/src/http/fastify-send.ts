import type { FastifyReply } from 'fastify';
import { addHeaders, type Response } from './response.js';
import { write } from './wire.js';

interface RouteContext {
  readonly onSend?: unknown;
  /** Nest always adds one. */
  readonly onResponse?: readonly unknown[];
}

const contextOf = privateField<RouteContext>('fastify.context');
const headersOf = privateField<object>('fastify.reply.headers');

/** Sends through Fastify if the app has any part in the reply, and else straight to Node. */
export function send(reply: FastifyReply, response: Response): void {
  if (isUntouched(reply)) return write(reply.raw, response);
  addHeaders(reply, response.headers);
  void reply.status(response.status).send(response.body);
}

/**
 * For a reply that Nest will send, as it does whatever an interceptor returns: when it sends the
 * response's body, that goes straight to Node. False, with nothing done, if the app has any part.
 */
export function divert(reply: FastifyReply, response: Response): boolean {
  if (reply.statusCode !== 200 || !isUntouched(reply)) return false;
  const { send: ordinary } = reply as { send: (this: FastifyReply, body: unknown) => FastifyReply };
  reply.send = (body?: unknown): FastifyReply => {
    if (body !== response.body || reply.sent) return ordinary.call(reply, body);
    write(reply.raw, response);
    return reply;
  };
  return true;
}

function isUntouched(reply: FastifyReply): boolean {
  const context = contextOf(reply.request);
  const headers = headersOf(reply);
  if (context?.onSend !== null || context.onResponse?.length !== 1 || !headers) return false;
  for (const _ in headers) return false;
  return !reply.sent && reply.raw.getHeaderNames().length === 0;
}

/** Fastify has no public way to list a route's hooks. If a field goes, replies only get slower. */
function privateField<Value>(name: string): (owner: object) => Value | undefined {
  let key: symbol | undefined;
  return (owner) => {
    key ??= Object.getOwnPropertySymbols(owner).find(({ description }) => description === name);
    return key && (owner as Record<symbol, Value>)[key];
  };
}

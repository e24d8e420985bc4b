import type { FastifyReply } from 'fastify';
import type { Representation } from '#cache/http/representation.js';
import { finish } from '#cache/http/transport.js';

/** What a handler returns for a finished body: with its ETag, compressed, or as a 304. */
export function send(
  reply: FastifyReply,
  body: Representation,
): Buffer | null | Promise<Buffer | null> {
  void reply.type('application/json; charset=utf-8');
  return finish(reply, body, reply.request);
}

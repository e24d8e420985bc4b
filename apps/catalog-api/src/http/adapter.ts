import type { Socket } from 'node:net';
import { BadRequestException, PreconditionFailedException } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { ConnectionError, FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import type { Failure } from './failure-log.js';
import { acceptJsonBodies, MAX_BODY_BYTES } from './json-body.js';
import { problem, PROBLEM_JSON } from './problem.js';
import { newRequestId, REQUEST_ID, requestIdOf } from './request-id.js';

/** Above nginx's 60 s and 75 s, so that a proxy never reuses a connection that we are closing. */
const IDLE_MS = 90_000;
/** How long a client may take to send its request. */
const REQUEST_TIMEOUT_MS = 30_000;

type Report = (failure: Failure) => void;

/** `report` is told of the refusals that come before routing, where Nest's filter cannot see them. */
export function createAdapter(report: Report, requestTimeout = REQUEST_TIMEOUT_MS): FastifyAdapter {
  const adapter = new FastifyAdapter({
    bodyLimit: MAX_BODY_BYTES,
    connectionTimeout: IDLE_MS,
    requestTimeout,
    // A request that arrives on an open connection during shutdown is served, not refused.
    return503OnClosing: false,
    // There is no Nest middleware, and its engine would cost a hook on every request.
    skipMiddie: true,
    // The schemas bound each parameter, and name it when they refuse.
    routerOptions: { maxParamLength: Number.MAX_SAFE_INTEGER, ignoreTrailingSlash: true },
    genReqId: requestIdOf,
    http: {
      // Node's own refusal would have no id.
      requireHostHeader: false,
      // Node takes the longer of the two limits for the whole request, and checks every 30 s by default.
      headersTimeout: requestTimeout,
      connectionsCheckingInterval: Math.ceil(requestTimeout / 30),
    },
    frameworkErrors: (error: FastifyError, _request: FastifyRequest, reply: FastifyReply) =>
      refuseBadUrl(error, reply, report),
    clientErrorHandler: (error, socket) => refuseBadHttp(error, socket, report),
  });
  // Nest's one hook runs for every request anyway, so this adds none.
  adapter.setOnRequestHook(admit);
  const fastify = adapter.getInstance();
  // An unknown `Expect` may be ignored. Node would answer 417, again with no id.
  fastify.server.on('checkExpectation', (request, response) => fastify.routing(request, response));
  // `connectionTimeout` closes idle connections, without setting a new timer for each request.
  fastify.server.keepAliveTimeout = 0;
  acceptJsonBodies(fastify);
  return adapter;
}

function admit(
  { id, raw }: FastifyRequest,
  reply: FastifyReply,
  done: (error?: Error) => void,
): void {
  void reply.header(REQUEST_ID, id);
  done(refusalOf(raw));
}

function refusalOf({ headers, httpVersion }: FastifyRequest['raw']): Error | undefined {
  if (headers.host === undefined && httpVersion === '1.1') {
    return new BadRequestException('Send a Host header.');
  }
  if ((headers['if-match'] ?? '*') === '*') return undefined;
  return new PreconditionFailedException('If-Match needs a strong ETag, and ours are weak.');
}

function refuseBadUrl(error: FastifyError, reply: FastifyReply, report: Report): void {
  const { request } = reply;
  const body = problem(error.statusCode ?? 400, error.message);
  report({ request, status: body.status, cause: body.detail });
  void reply.status(body.status).header(REQUEST_ID, request.id).type(PROBLEM_JSON).send(body);
}

const BAD_HTTP = new Map([
  ['ERR_HTTP_REQUEST_TIMEOUT', problem(408, 'The request took too long to arrive.')],
  [
    'HPE_HEADER_OVERFLOW',
    problem(431, 'The URL and the headers are too long: over 16 KiB. Send fewer ids or cookies.'),
  ],
]);

function refuseBadHttp(error: ConnectionError, socket: Socket, report: Report): void {
  if (socket.writable) {
    const refusal = BAD_HTTP.get(error.code) ?? problem(400, 'The request is not valid HTTP.');
    const body = JSON.stringify(refusal);
    const id = newRequestId();
    report({ request: { id }, status: refusal.status, cause: `${refusal.detail} (${error.code})` });
    socket.write(
      `HTTP/1.1 ${refusal.status} ${refusal.title}\r\nConnection: close\r\n${REQUEST_ID}: ${id}\r\n` +
        `Content-Type: ${PROBLEM_JSON}\r\nContent-Length: ${body.length}\r\n\r\n${body}`,
    );
  }
  socket.destroy();
}

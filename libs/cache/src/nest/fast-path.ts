import { setImmediate } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance, preHandlerHookHandler, RouteOptions } from 'fastify';
import { andThen } from '../core/eventual.js';
import { addHeaders, type Response } from '../http/response.js';
import type { CachedRoute } from './cached-route.js';
import { CachedRoutes } from './cached-routes.js';
import { CACHED_ROUTE } from './metadata.js';

/** Where `@RouteConfig` keeps what Nest passes on to Fastify as the route's `config`. */
const ROUTE_CONFIG = '__fastify_route_config__';

/**
 * On Fastify, answers hits from a hook on the route, at a fraction of an interceptor's cost.
 * The hook comes after all middleware and hooks, and keeps their headers. Whatever may need the
 * handler goes on to the interceptor.
 */
@Injectable()
export class FastPath {
  constructor(
    host: HttpAdapterHost,
    private readonly routes: CachedRoutes,
  ) {
    // Nest registers routes before any lifecycle hook runs.
    host.init$.subscribe(() => {
      if (host.httpAdapter?.getType() !== 'fastify') return;
      for (const { method, value } of routes.declared) {
        const config = Reflect.getMetadata(ROUTE_CONFIG, method) as object | undefined;
        Reflect.defineMetadata(ROUTE_CONFIG, { ...config, [CACHED_ROUTE]: value }, method);
      }
      const fastify = host.httpAdapter.getInstance<FastifyInstance>();
      fastify.addHook('onRoute', (options) => this.install(options));
    });
  }

  private install(options: RouteOptions): void {
    const spec: unknown = Reflect.get(options.config ?? {}, CACHED_ROUTE);
    if (spec === undefined) return;
    const route = this.routes.skippingNest(spec);
    options.preHandler = [...[options.preHandler ?? []].flat(), route ? answering(route) : waiting];
  }
}

function answering(route: CachedRoute): preHandlerHookHandler {
  // A strict read waits for the end of the turn anyway, to share a command with the others.
  const ready = route.reader.policy.near ? endOfTurn : () => Promise.resolve();
  return (request, reply, done) => {
    const finish = (response: Response | undefined): void => {
      if (response === undefined) return done();
      addHeaders(reply, response.headers);
      void reply.status(response.status).send(response.body);
    };
    ready()
      .then(() => andThen(route.hit(request), finish))
      .catch(() => done()); // The interceptor meets the same error, where Nest's filters see it.
  };
}

const waiting: preHandlerHookHandler = (_request, _reply, done) => {
  void endOfTurn().then(() => done());
};

let turn: Promise<void> | undefined;

/**
 * Resolves when every request that is ready has been read. Answering them back to back, with no
 * reads in between, takes about a seventh less CPU.
 */
function endOfTurn(): Promise<void> {
  return (turn ??= setImmediate().then(() => (turn = undefined)));
}

import { ServiceUnavailableException } from '@nestjs/common';
import { CacheUnavailableError } from '../core/errors.js';
import { andThen, type Eventual } from '../core/eventual.js';
import { CacheHeaders } from '../http/cache-headers.js';
import { isSent, type Reply, type Transport } from '../http/transport.js';
import { notFound, type Entries, type Result } from './entries.js';
import type { RouteSpec } from './metadata.js';
import type { Pipeline } from './pipeline.js';
import { RouteBodies } from './route-bodies.js';
import { Exchange, RouteCall } from './route-call.js';
import { RouteInputs, type Plan } from './route-inputs.js';

/** One `@Cached` route. It runs in the handler's place, and returns or throws what that would. */
export class CachedRoute {
  readonly inputs: RouteInputs;
  readonly bodies: RouteBodies;
  private readonly headers: CacheHeaders;

  constructor(
    readonly spec: RouteSpec,
    private readonly entries: Entries,
    pipeline: Pipeline,
    private readonly transport: Transport,
  ) {
    this.inputs = new RouteInputs(spec, pipeline.parameters, entries);
    this.headers = new CacheHeaders(entries.reader, pipeline, transport);
    this.bodies = new RouteBodies(spec, entries, this.inputs, pipeline, transport);
  }

  answer(controller: object, args: readonly unknown[], reply: Reply): Eventual<unknown> {
    return andThen(this.transport.admit(reply), (request) => {
      const exchange = new Exchange(controller, request, reply, this.inputs.audienceOf(request));
      return this.read(exchange, this.inputs.plan(args, request));
    });
  }

  private read(exchange: Exchange, plan: Plan): Eventual<unknown> {
    const result = this.entries.read(new RouteCall(this, exchange, plan));
    if (!(result instanceof Promise)) return this.respond(exchange, plan, result);
    return result.then(
      (settled) => this.respond(exchange, plan, settled),
      (error: unknown) => this.fail(exchange, plan, error),
    );
  }

  private respond(exchange: Exchange, plan: Plan, result: Result): Eventual<unknown> {
    const { reply } = exchange;
    const { answer, stored } = result;
    const { found } = answer.entry.content;
    if (stored.readsMore) this.inputs.noteReadsMore();
    const representation = found ? this.bodies.represent(result, plan.input) : undefined;
    const revised = this.inputs.revise(plan, exchange.request, !found);
    if (revised) return this.read(exchange, revised);

    exchange.isWaiting = false;
    if (isSent(reply)) return undefined; // An interceptor's timeout has answered it.
    this.headers.addTo(reply, answer);
    if (!found) return notFound(stored);
    return this.bodies.bodyFor(reply, result, plan.input, representation);
  }

  private fail(exchange: Exchange, plan: Plan, error: unknown): Eventual<unknown> {
    const revised = this.inputs.revise(
      plan,
      exchange.request,
      !(error instanceof CacheUnavailableError),
    );
    if (revised) return this.read(exchange, revised);
    exchange.isWaiting = false;
    if (!(error instanceof CacheUnavailableError) || isSent(exchange.reply)) throw error;
    exchange.reply.header('retry-after', String(Math.ceil(error.retryAfterMs / 1000)));
    throw new ServiceUnavailableException(error.message, { cause: error });
  }
}

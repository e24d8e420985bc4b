import { ServiceUnavailableException } from '@nestjs/common';
import { isObservable, lastValueFrom } from 'rxjs';
import { CacheUnavailableError } from '../core/errors.js';
import type { Eventual } from '../core/eventual.js';
import type { Audience } from '../core/key.js';
import type { LoadContext } from '../core/loader-call.js';
import { CacheHeaders } from '../http/cache-headers.js';
import { Representation, Representations } from '../http/representation.js';
import { isSent, type Reply, type Request, type Transport } from '../http/transport.js';
import { notFound, type Call, type Entries, type Result } from './entries.js';
import type { Input, RouteSpec } from './metadata.js';
import { unpack, type Packed } from './packing.js';
import type { Pipeline } from './pipeline.js';
import { RouteInputs, type Plan } from './route-inputs.js';
import { packBody } from './route-packing.js';

/** One request to a cached route. */
interface Exchange {
  readonly controller: object;
  readonly args: readonly unknown[];
  readonly request: Request;
  readonly reply: Reply;
  readonly audience: Audience | undefined;
  /** False once it has its answer. Its handler may still run after that, to refresh the entry. */
  isWaiting: boolean;
}

/** One `@Cached` route. It runs in the handler's place, and returns or throws what that would. */
export class CachedRoute {
  private readonly inputs: RouteInputs;
  private readonly headers: CacheHeaders;
  private readonly representations: Representations;
  /** Whether any code of the app's has been found between the handler and the JSON. */
  private isSeen: boolean;

  constructor(
    private readonly spec: RouteSpec,
    private readonly entries: Entries,
    private readonly pipeline: Pipeline,
    private readonly transport: Transport,
  ) {
    this.inputs = new RouteInputs(spec, pipeline.parameters, entries);
    this.headers = new CacheHeaders(entries.reader, pipeline, transport);
    this.representations = new Representations(entries.reader, entries.name);
    this.isSeen = pipeline.hasInterceptors;
  }

  answer(controller: object, args: readonly unknown[], reply: Reply): Eventual<unknown> {
    const request = this.transport.requestOf(reply);
    const audience = this.audienceOf(request);
    const exchange = { controller, args, request, reply, audience, isWaiting: true };
    return this.read(exchange, this.inputs.plan(args, request));
  }

  private audienceOf(request: Request): Audience | undefined {
    const { audience, name } = this.spec;
    if (audience === 'everyone') return undefined;
    const named = audience(request);
    if (Array.isArray(named) ? named.length > 0 && named.every(isName) : isName(named))
      return named;
    throw new TypeError(`@Cached ${name}: its audience named nobody for this request.`);
  }

  private read(exchange: Exchange, plan: Plan): Eventual<unknown> {
    const call: Call = {
      key: plan.key,
      audience: exchange.audience,
      run: (context) => this.runHandler(exchange, plan, context),
      pack: (body, isShared) => (isShared ? { plain: body } : this.pack(body, exchange.reply)),
      readsMore: () => this.inputs.known.readsMore,
    };
    const result = this.entries.read(call);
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
    const representation = found ? this.represent(result, plan.input) : undefined;
    const revised = this.inputs.revise(plan, exchange.request, !found);
    if (revised) return this.read(exchange, revised);

    exchange.isWaiting = false;
    if (isSent(reply)) return undefined; // An interceptor's timeout has answered it.
    this.headers.addTo(reply, answer);
    if (!found) return notFound(stored);
    const isUnseen = this.isUnseen(reply, representation?.body ?? '');
    if (!isUnseen && 'unless' in stored) throw new TypeError(stored.unless);
    if (representation) this.transport.offer(reply, representation);
    return isUnseen && representation ? representation.body : this.bodyOf(result, plan.input);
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

  private async runHandler(exchange: Exchange, plan: Plan, context: LoadContext): Promise<unknown> {
    const { controller, reply } = exchange;
    const head = (): string => JSON.stringify([reply.statusCode, reply.getHeaders()]);
    const before = head();
    const call = async (): Promise<unknown> =>
      this.spec.original.apply(controller, this.inputs.argsForHandler(plan, context.signal));
    const returned = await call().catch((error: unknown) => {
      // `structuredClone` reads a whole query too, but refuses the proxy that would notice.
      if ((error as Error | undefined)?.name !== 'DataCloneError' || plan.known.readsMore)
        throw error;
      this.inputs.noteReadsMore();
      return call();
    });
    const body: unknown = isObservable(returned) ? await lastValueFrom(returned) : returned;
    if (!exchange.isWaiting || isSent(reply) || head() === before) return body;
    throw new TypeError(
      `@Cached ${this.spec.name} changed its response's status or headers, which a hit would not do. Use @Header and @HttpCode, or call getOrLoad in the handler.`,
    );
  }

  private pack(body: NonNullable<unknown>, reply: Reply): Promise<Packed> {
    return packBody(body, {
      hasView: this.spec.view !== undefined,
      serialize: this.pipeline.serialize,
      isUnseen: (loaded) => this.isUnseen(reply, loaded),
    });
  }

  private isUnseen(reply: Reply, body: unknown): boolean {
    this.isSeen ||= !this.transport.sendsUnseen(reply, body);
    return !this.isSeen;
  }

  /** A body that nobody else holds. */
  private bodyOf({ stored }: Result, input: Input): unknown {
    return this.inputs.view(unpack(stored as Packed, this.spec.definition.codec), input);
  }

  /** The finished body for this input, which is made once and kept with the near copy. */
  private represent(result: Result, input: Input): Representation | undefined {
    const { content } = result.answer.entry;
    const kept = this.representations.get(content, this.inputs.viewName(input));
    if (kept) return kept;
    const made = Representation.of(this.bodyOf(result, input));
    if (made) this.representations.keep(result.id, content, this.inputs.viewName(input), made);
    return made;
  }
}

function isName(part: unknown): boolean {
  return part !== undefined && part !== null && part !== '' && typeof part !== 'object';
}

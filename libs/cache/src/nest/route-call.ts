import { isObservable, lastValueFrom } from 'rxjs';
import type { Eventual } from '../core/eventual.js';
import type { Audience } from '../core/key.js';
import type { LoadContext } from '../core/loader-call.js';
import { isSent, type Reply, type Request } from '../http/transport.js';
import type { CallKey } from './call-key.js';
import type { Call } from './entries.js';
import type { RouteSpec } from './metadata.js';
import type { Packed } from './packing.js';
import type { RouteBodies } from './route-bodies.js';
import type { Plan, RouteInputs } from './route-inputs.js';

/** One request to a cached route. */
export class Exchange {
  /** False once it has its answer. Its handler may still run after that, to refresh the entry. */
  isWaiting: boolean = true;

  constructor(
    readonly controller: object,
    readonly request: Request,
    readonly reply: Reply,
    readonly audience: Audience | undefined,
  ) {}
}

interface Route {
  readonly spec: RouteSpec;
  readonly inputs: RouteInputs;
  readonly bodies: RouteBodies;
}

/** A route's handler as the loader of one request. */
export class RouteCall implements Call {
  constructor(
    private readonly route: Route,
    private readonly exchange: Exchange,
    private readonly plan: Plan,
  ) {}

  get key(): CallKey {
    return this.plan.key;
  }

  get audience(): Audience | undefined {
    return this.exchange.audience;
  }

  /** Throws if the handler does anything to the response, which a hit would not repeat. */
  async run({ signal }: LoadContext): Promise<unknown> {
    const { exchange, plan } = this;
    const { spec, inputs } = this.route;
    const { controller, reply } = exchange;
    const head = (): string => JSON.stringify([reply.statusCode, reply.getHeaders()]);
    const before = head();
    const call = async (): Promise<unknown> =>
      spec.original.apply(controller, inputs.argsForHandler(plan, signal));
    const returned = await call().catch((error: unknown) => {
      // `structuredClone` reads a whole query too, but refuses the proxy that would notice.
      if ((error as Error | undefined)?.name !== 'DataCloneError' || plan.known.readsMore)
        throw error;
      inputs.noteReadsMore();
      return call();
    });
    const body: unknown = isObservable(returned) ? await lastValueFrom(returned) : returned;
    if (!exchange.isWaiting || isSent(reply) || head() === before) return body;
    throw new TypeError(
      `@Cached ${spec.name} changed its response's status or headers, which a hit would not do. Use @Header and @HttpCode, or call getOrLoad in the handler.`,
    );
  }

  pack(body: NonNullable<unknown>, isShared: boolean): Eventual<Packed> {
    return isShared ? { plain: body } : this.route.bodies.pack(body, this.exchange.reply);
  }

  readsMore(): boolean {
    return this.route.inputs.known.readsMore;
  }
}

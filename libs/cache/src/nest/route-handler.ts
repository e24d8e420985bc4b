import { isObservable, lastValueFrom } from 'rxjs';
import type { Audience } from '../core/key.js';
import { isSent, type Reply, type Request } from '../http/transport.js';
import type { RouteSpec } from './metadata.js';
import type { Plan, RouteInputs } from './route-inputs.js';

/** One request to a cached route. */
export interface Exchange {
  readonly controller: object;
  readonly request: Request;
  readonly reply: Reply;
  readonly audience: Audience | undefined;
  /** False once it has its answer. Its handler may still run after that, to refresh the entry. */
  isWaiting: boolean;
}

/** Runs a route's handler as a loader. Throws if it does anything that a hit would not repeat. */
export async function runHandler(
  spec: RouteSpec,
  inputs: RouteInputs,
  exchange: Exchange,
  plan: Plan,
  signal: AbortSignal,
): Promise<unknown> {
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

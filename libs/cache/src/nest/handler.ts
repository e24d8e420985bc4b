import type { Type } from '@nestjs/common';
import { isObservable, lastValueFrom } from 'rxjs';
import type { Reply, Request } from '../http/transport.js';
import { fidelityOf } from '../values/json.js';
import { RESPONSE_INDEX, type Input, type RouteSpec } from './metadata.js';
import { parametersOf } from './parameters.js';
import { RouteInputs } from './route-inputs.js';

export type Handler = (args: unknown[]) => unknown;
export type Read = (args: unknown[], handler: Handler) => unknown;

/** Where an interceptor leaves a function that is to be called, after the pipes, in the handler's place. */
export const READ = Symbol.for('nestjs-stampede-cache read');

export interface Intercepted extends Reply {
  /** Fastify's name for it, and Express's. */
  readonly request?: Request;
  readonly req?: Request;
  [READ]?: Read;
}

/** Runs in the place of a `@Cached` handler. It knows nothing of caching. */
export function aroundHandler(spec: RouteSpec, controller: object, given: unknown[]): unknown {
  const reply = given[RESPONSE_INDEX] as Intercepted | undefined;
  const args = reply ? given.slice(0, given.findLastIndex(isDeclared) + 1) : given;
  const handler: Handler = (own) => spec.original.apply(controller, own);
  if (reply?.[READ]) return reply[READ](args, handler);
  if (!spec.view) return handler(args);

  const parameters = parametersOf(spec, spec.prototype.constructor as Type);
  const inputs = new RouteInputs(spec, parameters, args, reply?.request ?? reply?.req);
  const running = settled(() => handler(inputs.forHandler(undefined)));
  return running.then((value) => viewOf(spec, value, inputs.merged));
}

/** What Nest would make of a handler's value, promise or Observable. */
export async function settled(run: () => unknown): Promise<unknown> {
  const returned = await run();
  return isObservable(returned) ? lastValueFrom(returned) : returned;
}

/** The body for a value. Without a codec, a view's types promise it JSON, as `getOrLoad`'s do. */
export function viewOf({ view, definition }: RouteSpec, value: unknown, input: Input): unknown {
  if (!view || value === undefined || value === null) return value;
  const needsText = !definition.codec && fidelityOf(value) === 'text';
  return view(needsText ? JSON.parse(JSON.stringify(value)) : value, input);
}

function isDeclared(argument: unknown, index: number): boolean {
  return argument !== undefined && index < RESPONSE_INDEX;
}

import { isDate } from 'node:util/types';
import type { LoadContext } from '../core/loader-call.js';
import { Bodies } from '../http/bodies.js';
import { CacheHeaders } from '../http/cache-headers.js';
import { Representation } from '../http/representation.js';
import { isSent, type Reply, type Transport } from '../http/transport.js';
import { Call } from './call.js';
import type { Entries, Result } from './entries.js';
import { settled, viewOf, type Handler } from './handler.js';
import type { RouteSpec } from './metadata.js';
import { unpack } from './packing.js';
import type { Pipeline } from './pipeline.js';
import type { RouteInputs } from './route-inputs.js';

/** What is known of one `@Cached` route at boot, and its finished bodies. */
export class Route {
  readonly headers: CacheHeaders;
  /** Each with the load that it was made from. */
  private readonly bodies: Bodies<string>;

  constructor(
    readonly spec: RouteSpec,
    readonly entries: Entries,
    readonly pipeline: Pipeline,
    readonly transport: Transport,
  ) {
    this.headers = new CacheHeaders(entries.reader, pipeline, transport);
    this.bodies = new Bodies(entries.reader.policy.nearBytes);
  }

  /** What to return in the handler's place: the shared body if none of the app's code can reach it. */
  bodyFor(result: Result, { inputs, reply, isUnseen }: RouteCall): unknown {
    const { found, loadId } = result.answer.entry.content;
    const variant = this.spec.view ? inputs.fingerprint() : '';
    const name = found && loadId !== '' && variant !== undefined ? result.id + variant : undefined;
    const kept = name === undefined ? undefined : this.bodies.get(name);
    const finished = kept?.sources === loadId ? kept.representation : undefined;
    if (finished) this.transport.offer(reply, finished);
    if (finished?.body !== undefined && isUnseen) return finished.body;
    if (finished) return this.copyOf(result, inputs);

    const body = this.copyOf(result, inputs);
    const isShared = isUnseen && !(this.spec.definition.codec && hasOwnToJson(body));
    const made = Representation.of(body, isShared);
    if (made) this.transport.offer(reply, made);
    if (made && name !== undefined) this.bodies.keep(name, loadId, made);
    return body;
  }

  private copyOf({ stored }: Result, inputs: RouteInputs): unknown {
    return viewOf(this.spec, unpack(this.spec.definition, stored), inputs.merged);
  }
}

/** A route's handler as the loader of one request. */
export class RouteCall extends Call {
  readonly takesJson: boolean;
  private headBefore: string | undefined;

  /** @param isUnseen whether its body would reach `JSON.stringify` past none of the app's code */
  constructor(
    { view }: RouteSpec,
    private readonly handler: Handler,
    readonly inputs: RouteInputs,
    readonly reply: Reply,
    readonly isUnseen: boolean,
  ) {
    super();
    this.takesJson = isUnseen || view !== undefined;
  }

  run(context?: LoadContext): Promise<unknown> {
    this.headBefore = context && headOf(this.reply);
    return settled(() => this.handler(this.inputs.forHandler(context?.signal)));
  }

  assertRepeatable(): void {
    if (this.isAnswered || isSent(this.reply) || headOf(this.reply) === this.headBefore) return;
    throw new TypeError(
      "It changed its response's status or headers, which a hit would not do. Use @Header and @HttpCode, or call getOrLoad in the handler.",
    );
  }
}

function headOf(reply: Reply): string {
  return JSON.stringify([reply.statusCode, reply.getHeaders()]);
}

/** A class's `toJSON` is the app's code, and may write something else for the next caller. */
function hasOwnToJson(body: unknown): boolean {
  let isFound = false;
  try {
    JSON.stringify(body, function (this: Record<string, unknown>, name, written: unknown) {
      isFound ||= !Object.is(this[name], written) && !isDate(this[name]);
      return written;
    });
    return isFound;
  } catch {
    return true;
  }
}

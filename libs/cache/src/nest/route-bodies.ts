import { Representation, Representations } from '../http/representation.js';
import type { Reply, Transport } from '../http/transport.js';
import type { Entries, Result } from './entries.js';
import type { Input, RouteSpec } from './metadata.js';
import { unpack, type Packed } from './packing.js';
import type { Pipeline } from './pipeline.js';
import type { RouteInputs } from './route-inputs.js';
import { packBody } from './route-packing.js';

/** Turns what one route's handler returns into an entry, and an entry into a request's body. */
export class RouteBodies {
  private readonly representations: Representations;
  /** Whether any code of the app's has been found between the handler and the JSON. */
  private isSeen: boolean;

  constructor(
    private readonly spec: RouteSpec,
    entries: Entries,
    private readonly inputs: RouteInputs,
    pipeline: Pipeline,
    private readonly transport: Transport,
  ) {
    this.representations = new Representations(entries.reader, entries.name);
    this.isSeen = pipeline.hasInterceptors;
  }

  pack(body: NonNullable<unknown>, reply: Reply): Promise<Packed> {
    return packBody(body, {
      hasView: this.spec.view !== undefined,
      isUnseen: (loaded) => this.isUnseen(reply, loaded),
    });
  }

  /** The finished body for this input, which is made once and kept with the near copy. */
  represent(result: Result, input: Input): Representation | undefined {
    const { content } = result.answer.entry;
    const kept = this.representations.get(content, this.inputs.viewName(input));
    if (kept) return kept;
    const made = Representation.of(this.copyOf(result, input));
    if (made) this.representations.keep(result.id, content, this.inputs.viewName(input), made);
    return made;
  }

  /** What to return in the handler's place: the shared body if none of the app's code can reach it. */
  bodyFor(
    reply: Reply,
    result: Result,
    input: Input,
    finished: Representation | undefined,
  ): unknown {
    const isUnseen = this.isUnseen(reply, finished?.body ?? '');
    if (!isUnseen && 'unless' in result.stored) throw new TypeError(result.stored.unless);
    if (finished) this.transport.offer(reply, finished);
    return isUnseen && finished ? finished.body : this.copyOf(result, input);
  }

  private isUnseen(reply: Reply, body: unknown): boolean {
    this.isSeen ||= !this.transport.sendsUnseen(reply, body);
    return !this.isSeen;
  }

  /** A body that nobody else holds. */
  private copyOf({ stored }: Result, input: Input): unknown {
    return this.inputs.view(unpack(stored as Packed, this.spec.definition.codec), input);
  }
}

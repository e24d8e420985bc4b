import type { IncomingHttpHeaders } from 'node:http';
import { andThen, type Eventual } from '../core/eventual.js';
import { withAudience, type Audience } from '../core/key.js';
import type { Content } from '../core/entry.js';
import type { Reader } from '../core/reader.js';
import type { Answer } from '../core/waiters.js';
import { cacheControl, cacheStatus } from '../http/cache-headers.js';
import { type Response, respond } from '../http/response.js';
import { Representation } from '../http/representation.js';
import type { Input, RouteSpec } from './metadata.js';
import type { Request, RouteInput } from './route-input.js';

export interface RouteTraits {
  /** Other interceptors expect a value, so the route cannot answer with finished bytes. */
  readonly hasInterceptors: boolean;
  /** A guard may refuse some callers, so no shared cache downstream may keep the answer. */
  readonly hasGuards: boolean;
  /** Nest does nothing for this route that a near hit would miss by going round it. */
  readonly canSkipNest: boolean;
}

/** A value's finished bodies, which live and die with it. */
const FORMS = new WeakMap<Content, { byName: Map<string, Representation>; bytes: number }>();

/** The key and render code of one `@Cached` route, shared by the interceptor and the fast path. */
export class CachedRoute {
  private readonly cacheControl: string;

  constructor(
    /** Tells this route's forms of a value from those of others that share the definition. */
    private readonly tag: string,
    private readonly spec: RouteSpec,
    readonly reader: Reader,
    readonly input: RouteInput,
    readonly traits: RouteTraits,
  ) {
    this.cacheControl = cacheControl(
      reader.policy,
      spec.audience === 'everyone' && !traits.hasGuards,
    );
  }

  audienceOf(request: Request): Audience | undefined {
    const { audience } = this.spec;
    if (audience === 'everyone') return undefined;
    const named = audience(request) as Audience | undefined;
    if (named !== undefined && named !== null && named !== '') return named;
    throw new TypeError(`The audience of "${this.reader.name}" named nobody for this request.`);
  }

  idOf(input: Input, audience: Audience | undefined): string {
    const id = this.reader.idOf(input);
    return audience === undefined ? id : withAudience(id, audience);
  }

  bodyOf({ value }: Content, input: Input): unknown {
    return this.spec.view ? this.spec.view(value, input) : value;
  }

  /** The whole response, if the cache can give it without the handler. */
  hit(request: Request): Eventual<Response | undefined> {
    return andThen(this.input.read(request), (input) => input && this.hitFor(request, input));
  }

  /** The headers that any answer has, as names and values in turn. */
  cacheHeaders(answer: Answer): string[] {
    const control = answer.entry.content.found ? this.cacheControl : 'no-store';
    return ['cache-status', cacheStatus(answer, this.reader.deps.clock), 'cache-control', control];
  }

  /** The whole response for a value that was found. A promise only while its body is compressed. */
  respond(
    id: string,
    input: Input,
    answer: Answer,
    request: IncomingHttpHeaders,
  ): Eventual<Response> {
    const representation = this.represent(id, answer.entry.content, input);
    return respond(representation, request, this.cacheHeaders(answer));
  }

  private hitFor(request: Request, input: Input): Eventual<Response | undefined> {
    const id = this.idOf(input, this.audienceOf(request));
    return andThen(
      this.reader.hit(id),
      (answer) => answer && this.respond(id, input, answer, request.headers),
    );
  }

  /** The finished body for this input, which is rendered once and kept with the near copy. */
  private represent(id: string, content: Content, input: Input): Representation {
    if (this.spec.view && !hasFaithfulJson(input))
      return new Representation(this.bodyOf(content, input));
    const name = this.spec.view ? this.tag + JSON.stringify(input) : '';
    const forms = FORMS.get(content) ?? { byName: new Map<string, Representation>(), bytes: 0 };
    let representation = forms.byName.get(name);
    if (representation === undefined) {
      representation = new Representation(this.bodyOf(content, input));
      forms.byName.set(name, representation);
      forms.bytes += representation.bytes + name.length;
      if (this.reader.near.makeRoomFor(id, content, forms.bytes)) FORMS.set(content, forms);
      else FORMS.delete(content);
    }
    return representation;
  }
}

/** Whether other inputs have other JSON. A schema may also yield a `Set`, or a class of its own. */
function hasFaithfulJson(value: unknown): boolean {
  if (typeof value !== 'object') return typeof value !== 'bigint' && typeof value !== 'function';
  if (value === null || value instanceof Date) return true;
  if (!Array.isArray(value) && value.constructor?.name !== 'Object') return false;
  for (const name in value) if (!hasFaithfulJson((value as Input)[name])) return false;
  return true;
}

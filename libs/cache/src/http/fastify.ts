import type { FastifyInstance, FastifyReply, onSendHookHandler, RouteOptions } from 'fastify';
import { Representation } from './representation.js';
import { canFinish, finish, type Reply, type Request, type Transport } from './transport.js';
import { afterOtherRequests } from './turn.js';

/** Where `@RouteConfig` keeps what Nest passes on to Fastify as the route's `config`. */
const ROUTE_CONFIG = '__fastify_route_config__';
const IS_CACHED = Symbol('cached route');
const OFFERED = Symbol('offered representation');
const CHECK = Symbol('check before sending');

type Offering = FastifyReply & {
  [OFFERED]?: Representation | null;
  [CHECK]?: ((reply: Reply) => void) | null;
};

/**
 * On Fastify the two steps are the route's serializer and its last `onSend` hook. Fastify calls that
 * serializer only where it would otherwise call `JSON.stringify`.
 */
export class FastifyTransport implements Transport {
  private serializations: number = 0;
  private hasSerializationHooks: boolean | undefined;

  /** Must be made before Nest registers the routes of these handlers. */
  constructor(
    private readonly fastify: FastifyInstance,
    handlers: readonly object[],
  ) {
    for (const handler of handlers) {
      const config = Reflect.getMetadata(ROUTE_CONFIG, handler) as object | undefined;
      Reflect.defineMetadata(ROUTE_CONFIG, { ...config, [IS_CACHED]: true }, handler);
    }
    fastify.decorateReply(OFFERED, null).decorateReply(CHECK, null);
    fastify.addHook('onRoute', (route) => {
      if (IS_CACHED in (route.config ?? {})) this.install(route);
    });
  }

  /** The request has waited in a hook, so that Nest's guards and pipes run back to back as well. */
  admit(reply: Reply): Request {
    return (reply as FastifyReply).request as Request;
  }

  sendsUnseen(reply: Reply, body: unknown): boolean {
    this.hasSerializationHooks ??= this.fastify
      .printRoutes({ includeHooks: true })
      .includes('(preSerialization)');
    if (this.hasSerializationHooks || Object.hasOwn(reply, 'send')) return false;
    if (typeof body === 'string') return true;
    const before = this.serializations;
    try {
      (reply as FastifyReply).serialize(body);
    } catch {
      // Only who was called matters here.
    }
    return this.serializations !== before;
  }

  offer(reply: Reply, representation: Representation): void {
    (reply as Offering)[OFFERED] = representation;
  }

  beforeSending(reply: Reply, check: (reply: Reply) => void): void {
    (reply as Offering)[CHECK] = check;
  }

  private install(route: RouteOptions): void {
    if (route.schema?.response === undefined) {
      route.schema = { ...route.schema, response: { 200: {}, '2xx': {} } };
      route.serializerCompiler = () => (body: unknown) => {
        this.serializations++;
        return Representation.textOf(body) ?? JSON.stringify(body);
      };
    }
    route.preHandler = [route.preHandler ?? [], waitForOthers].flat();
    // Last, since the app's hooks expect text. Two come later: compression, and a HEAD's dropping
    // of the body.
    const hooks = [route.onSend ?? []].flat();
    const later = Number(route.method === 'HEAD');
    const at = this.fastify.hasPlugin('@fastify/compress') ? 0 : hooks.length - later;
    route.onSend = hooks.toSpliced(at, 0, sendFinished);
  }
}

const sendFinished: onSendHookHandler = (request, reply, payload, done) => {
  const { [OFFERED]: offered, [CHECK]: check } = reply as Offering;
  check?.(reply);
  if (!offered || !canFinish(reply, offered, payload)) return done(null, payload);
  const bytes = finish(reply, offered, request);
  if (bytes instanceof Promise) bytes.then((compressed) => done(null, compressed), done);
  else done(null, bytes);
};

function waitForOthers(_request: unknown, _reply: unknown, done: () => void): void {
  void afterOtherRequests().then(() => done());
}

import type {
  FastifyInstance,
  FastifyReply,
  onSendHookHandler,
  preSerializationHookHandler,
  RouteOptions,
} from 'fastify';
import { Representation } from './representation.js';
import { canFinish, finish, type Reply, type Transport } from './transport.js';
import { afterOtherRequests } from './turn.js';

/** Where `@RouteConfig` keeps what Nest passes on to Fastify as the route's `config`. */
const ROUTE_CONFIG = '__fastify_route_config__';
const IS_CACHED = Symbol('cached route');
const OFFERED = Symbol('offered representation');
const CHECK = Symbol('check before sending');

/** Only our serializer turns this body into this text. */
const PROBE = { body: {}, text: 'the serializer of a cached route' };

type Offering = FastifyReply & {
  [OFFERED]?: Representation | null;
  [CHECK]?: ((reply: Reply) => void) | null;
};

/**
 * On Fastify the two steps are the route's serializer and its last `onSend` hook. Fastify calls that
 * serializer only where it would otherwise call `JSON.stringify`.
 */
export class FastifyTransport implements Transport {
  private hasNoOtherHooks: boolean | undefined;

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

  prepare(): void {}

  /** The request has waited in a hook, so that Nest's guards and pipes run back to back as well. */
  admit(): void {}

  sendsUnseen(reply: Reply): boolean {
    this.hasNoOtherHooks ??= showsOnlyOurHook(this.fastify.printRoutes({ includeHooks: true }));
    if (!this.hasNoOtherHooks || Object.hasOwn(reply, 'send')) return false;
    try {
      return (reply as FastifyReply).serialize(PROBE.body) === PROBE.text;
    } catch {
      return false;
    }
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
      route.serializerCompiler = () => serialize;
    }
    route.preHandler = [route.preHandler ?? [], waitForOthers].flat();
    route.preSerialization = [route.preSerialization ?? [], passBodyOn].flat();
    // Last, since the app's hooks expect text. Two come later: compression, and a HEAD's dropping
    // of the body.
    const hooks = [route.onSend ?? []].flat();
    const later = Number(route.method === 'HEAD');
    const at = this.fastify.hasPlugin('@fastify/compress') ? 0 : hooks.length - later;
    route.onSend = hooks.toSpliced(at, 0, sendFinished);
  }
}

function serialize(body: unknown): string {
  return body === PROBE.body ? PROBE.text : (Representation.textOf(body) ?? JSON.stringify(body));
}

/**
 * Fastify tells a route's hooks only as text. So each cached route has a hook that does nothing, and
 * the text is believed only if it shows that hook, alone. Any other format reads as "there are more".
 */
function showsOnlyOurHook(routes: string): boolean {
  const lines = routes.split('\n').filter((line) => line.includes(`${passBodyOn.name}(`));
  const alone = `(preSerialization) ["${passBodyOn.name}()"]`;
  return lines.length > 0 && lines.every((line) => line.endsWith(alone));
}

const passBodyOn: preSerializationHookHandler = (_request, _reply, body, done) => done(null, body);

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

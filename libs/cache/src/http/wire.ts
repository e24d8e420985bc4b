import { OutgoingMessage, ServerResponse } from 'node:http';
import type { Response } from './response.js';

/** Node has no public way to reuse a head. If one of these fields goes, replies only get slower. */
interface Outgoing extends ServerResponse {
  _header: string | null;
  _headerSent: boolean;
  readonly _removedConnection: boolean;
  readonly maxRequestsOnConnectionReached?: boolean;
}

/** A response as Node rendered it. */
interface Wire {
  readonly headers: readonly string[];
  /** Its settings shape the head. */
  readonly server: unknown;
  readonly head: string;
  /** Head and body, joined when the response is sent again. */
  bytes: Buffer | undefined;
}

/** How many bytes of responses are kept in a second. The most wanted come early, and get in. */
const ROOM = 8 * 1024 * 1024;
/** Counted for each on top of its body, so that a stream of small ones is not all kept. */
const OVERHEAD = 4096;

const writeHeadAtImport: unknown = Reflect.get(ServerResponse.prototype, 'writeHead');
const isNodes = Function.prototype.toString.call(writeHeadAtImport).includes('this._storeHeader(');
/** There is none if an agent that loaded earlier has wrapped it. */
const nodesWriteHead = isNodes ? writeHeadAtImport : undefined;

/** What was sent in one second, which is how long a `Date` header holds: by body, or else by ETag. */
let sent = { second: 0, room: 0, wires: new Map<Buffer | string, Wire>() };

/**
 * Whether the head will depend on its headers alone: this is a GET on an HTTP/1.1 connection that
 * stays open, and nobody has wrapped the response or changed its defaults.
 */
export function isOrdinary(outgoing: ServerResponse): boolean {
  const raw = outgoing as Outgoing;
  return (
    raw._header === null &&
    raw._headerSent === false &&
    raw.writeHead === nodesWriteHead &&
    raw.end === OutgoingMessage.prototype.end &&
    raw.statusMessage === undefined &&
    raw.sendDate &&
    raw._removedConnection === false &&
    raw.req.method === 'GET' &&
    raw.req.httpVersion === '1.1' &&
    raw.shouldKeepAlive &&
    raw.maxRequestsOnConnectionReached !== true
  );
}

/**
 * Sends an ordinary response, whose headers must include all that `outgoing` has. Node renders the
 * head once, and repeats go out as one finished buffer, which takes about a quarter less CPU.
 */
export function write(outgoing: ServerResponse, { status, headers, body, etag }: Response): void {
  const raw = outgoing as Outgoing;
  const second = Math.floor(Date.now() / 1000);
  if (second !== sent.second) sent = { second, room: ROOM, wires: new Map() };

  const key = body ?? etag;
  const wire = sent.wires.get(key);
  const { server } = raw.req.socket as { server?: unknown };
  if (wire && wire.server === server && isSame(wire.headers, headers)) {
    wire.bytes ??= Buffer.concat([Buffer.from(wire.head, 'latin1'), body ?? Buffer.alloc(0)]);
    raw.statusCode = status;
    raw._header = wire.head;
    raw._headerSent = true;
    return void raw.end(wire.bytes);
  }
  raw.writeHead(status, headers).end(body);
  const size = OVERHEAD + (body?.length ?? 0);
  if (size > sent.room) return;
  sent.room -= size;
  sent.wires.set(key, { headers, server, head: raw._header!, bytes: undefined });
}

function isSame(one: readonly string[], other: readonly string[]): boolean {
  if (one === other) return true;
  return one.length === other.length && one.every((each, index) => each === other[index]);
}

import { ServerResponse } from 'node:http';
import type { Response } from './response.js';

/** Node has no public way to reuse a head. If one of these fields goes, replies only get slower. */
interface Outgoing extends ServerResponse {
  _header: string | null;
  _headerSent: boolean;
  readonly maxRequestsOnConnectionReached?: boolean;
}

/** A response as Node rendered it. */
export interface Wire {
  readonly head: string;
  /** The second that the head's `Date` names. */
  readonly second: number;
  /** Head and body, joined when the response is sent again. */
  bytes: Buffer | undefined;
}

/** Past this, copying the body costs more than rendering the head. */
const JOIN_UP_TO_BYTES = 64 * 1024;

const { prototype: plain } = ServerResponse;

/**
 * Sends the response, where the app has set no header. Node renders the head once, and
 * repeats go out as one finished buffer, which takes about a fifth less CPU.
 */
export function write(outgoing: ServerResponse, response: Response): void {
  const raw = outgoing as Outgoing;
  const { status, headers, body, wire } = response;
  if (!isOrdinary(raw) || (body?.length ?? 0) > JOIN_UP_TO_BYTES) {
    return void raw.writeHead(status, headers).end(body);
  }
  const second = Math.floor(Date.now() / 1000);
  if (wire?.second !== second) {
    raw.writeHead(status, headers).end(body);
    response.wire = { head: raw._header!, second, bytes: undefined };
    return;
  }
  wire.bytes ??= Buffer.concat([Buffer.from(wire.head, 'latin1'), body ?? Buffer.alloc(0)]);
  raw.statusCode = status;
  raw._header = wire.head;
  raw._headerSent = true;
  raw.end(wire.bytes);
}

/** A GET on an HTTP/1.1 connection that stays open, with no middleware watching the response. */
function isOrdinary(raw: Outgoing): boolean {
  return (
    raw._header === null &&
    raw._headerSent === false &&
    raw.writeHead === plain.writeHead &&
    raw.end === plain.end &&
    raw.req.method === 'GET' &&
    raw.req.httpVersion === '1.1' &&
    raw.shouldKeepAlive &&
    raw.maxRequestsOnConnectionReached !== true
  );
}

import { hash } from 'node:crypto';
import { promisify } from 'node:util';
import { brotliCompress, constants, gzip } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import Negotiator from 'negotiator';

export type Encoding = 'br' | 'gzip' | 'identity';

/** Below this, a body fits one packet with its headers, and compressing it gains nothing. */
const COMPRESS_FROM_BYTES = 1024;
/** Higher levels take ten times as long for a few percent. */
const BROTLI = { params: { [constants.BROTLI_PARAM_QUALITY]: 5 } };

const compressors = {
  br: (body: Buffer): Promise<Buffer> => promisify(brotliCompress)(body, BROTLI),
  gzip: (body: Buffer): Promise<Buffer> => promisify(gzip)(body),
};

const ENCODINGS: Encoding[] = ['br', 'gzip', 'identity'];

/** Clients send few distinct `Accept-Encoding` headers, so each is parsed once. */
const negotiated = new LRUCache<string, Encoding>({
  max: 100,
  memoMethod: (header) => {
    const negotiator = new Negotiator({ headers: { 'accept-encoding': header } });
    // @ts-expect-error -- the published types lack the options that negotiator 1.0 added
    const best = negotiator.encoding(ENCODINGS, { preferred: ENCODINGS });
    return (best ?? 'identity') as Encoding;
  },
});

export function encodingFor(acceptEncoding: string | undefined): Encoding {
  return acceptEncoding ? negotiated.memo(acceptEncoding) : 'identity';
}

/** The JSON of the objects that requests share. */
const TEXTS = new WeakMap<object, string>();

/** The JSON of an object that never changes, such as a cached value. It is written only once. */
export function jsonOf(shared: object): string {
  let text = TEXTS.get(shared);
  if (text === undefined) TEXTS.set(shared, (text = JSON.stringify(shared)));
  return text;
}

/** A finished response body. Each compressed form is made once, on demand, off the main thread. */
export class Representation {
  /** Weak, as all encodings share it. It depends on the bytes alone, so all pods agree on it. */
  readonly etag: string;
  readonly compressible: boolean;
  readonly bodies: { identity: Buffer; br: Buffer | undefined; gzip: Buffer | undefined };
  private readonly compressing: Partial<Record<Encoding, Promise<Buffer>>> = {};

  private constructor(
    /** If requests may share it, which is only those where nothing of the app's can reach it. */
    readonly body: unknown,
    readonly text: string,
  ) {
    const identity = Buffer.from(text);
    this.etag = `W/"${hash('sha1', identity, 'base64url')}"`;
    this.compressible = identity.length >= COMPRESS_FROM_BYTES;
    this.bodies = { identity, br: undefined, gzip: undefined };
  }

  /** `undefined` for a body that is neither text nor JSON. */
  static of(body: unknown, isShared: boolean): Representation | undefined {
    if (typeof body === 'string') return new Representation(body, body);
    if (typeof body !== 'object' || body === null || ArrayBuffer.isView(body)) return undefined;
    try {
      return isShared
        ? new Representation(body, jsonOf(body))
        : Representation.json(JSON.stringify(body));
    } catch {
      return undefined; // The app's interceptors may yet make JSON of it.
    }
  }

  static json(text: string): Representation {
    return new Representation(undefined, text);
  }

  /** The JSON of a shared body, if it has been written. */
  static textOf(body: unknown): string | undefined {
    return TEXTS.get(body as object);
  }

  /** An upper estimate, which covers the body, the text and the compressed forms to come. */
  get bytes(): number {
    return 500 + this.bodies.identity.length * 5;
  }

  async encode(encoding: Encoding): Promise<Buffer> {
    if (encoding === 'identity') return this.bodies.identity;
    this.compressing[encoding] ??= compressors[encoding](this.bodies.identity);
    return (this.bodies[encoding] = await this.compressing[encoding]);
  }
}

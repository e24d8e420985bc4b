import { get, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import { buffer } from 'node:stream/consumers';

export type Headers = Readonly<Record<string, string>>;

export interface RawResponse {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

/** Unlike `fetch`, adds no header and leaves the body encoded. Rejects unless it gets 200. */
export async function rawGet(url: string, headers: IncomingHttpHeaders = {}): Promise<RawResponse> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    get(url, { headers }, resolve).on('error', reject);
  });
  const { statusCode: status } = response;
  const body = await buffer(response);
  if (status === 200) return { status, headers: response.headers, body };
  throw new Error(`GET ${url} answered ${status}: ${body.toString()}`);
}

export async function getJson<Body>(url: string): Promise<Body> {
  return JSON.parse((await rawGet(url)).body.toString()) as Body;
}

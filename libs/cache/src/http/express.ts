import type { ServerResponse } from 'node:http';
import onHeaders from 'on-headers';
import { andThen } from '../core/eventual.js';
import type { Representation } from './representation.js';
import { canFinish, finish, type Reply, type Request, type Transport } from './transport.js';
import { afterOtherRequests } from './turn.js';

type Send = (this: Response, body?: unknown) => Response;

interface Response extends Reply {
  req: Request;
  readonly app: { get(setting: string): unknown };
  json: Send;
  send: Send;
  setHeader(name: string, value: string): unknown;
  destroy(error: Error): unknown;
}

const JSON_SETTINGS = ['json replacer', 'json spaces', 'json escape'];

/** On Express the two steps are `res.json` and `res.send`, which an app may override. */
export class ExpressTransport implements Transport {
  /** Express's own methods. */
  private stock: Pick<Response, 'json' | 'send'> | undefined;

  prepare(response: Response): void {
    speedUp(response);
  }

  async admit(): Promise<void> {
    await afterOtherRequests();
  }

  sendsUnseen(response: Response): boolean {
    return this.isStock(response) && JSON_SETTINGS.every((name) => !response.app.get(name));
  }

  offer(response: Response, representation: Representation): void {
    if (!this.isStock(response)) return;
    const { json, send } = response;
    // Named first: V8 takes a function that is assigned straight to a property for long-lived.
    const sendText: Send = (body) => {
      if (body === undefined || body !== representation.body) return json.call(response, body);
      defaultType(response, 'application/json');
      return response.send(representation.text);
    };
    const sendBytes: Send = (payload) => {
      if (!canFinish(response, representation, payload)) return send.call(response, payload);
      // Express adds the charset for text, and would not for bytes.
      if (!defaultType(response, 'text/html').endsWith('charset=utf-8')) {
        return send.call(response, payload);
      }
      const finished = finish(response, representation, response.req);
      const sending = andThen(finished, (bytes) => void send.call(response, bytes ?? undefined));
      sending?.catch((error: Error) => response.destroy(error));
      return response;
    };
    response.json = sendText;
    response.send = sendBytes;
  }

  beforeSending(reply: Reply, check: (reply: Reply) => void): void {
    const response = reply as unknown as ServerResponse;
    onHeaders(response, () => check(reply));
    // A session sets its cookie in a listener that runs after this one.
    const setHeader = response.setHeader.bind(response);
    const setAndCheck: ServerResponse['setHeader'] = (name, value) => {
      setHeader(name, value);
      if (name.toLowerCase() === 'set-cookie') check(reply);
      return response;
    };
    response.setHeader = setAndCheck;
  }

  private isStock(response: Response): boolean {
    this.stock ??= stockMethods(response);
    return response.json === this.stock.json && response.send === this.stock.send;
  }
}

/**
 * Express swaps each response's prototype, after which V8 gives it a shape that no other has, and
 * another for each method that we wrap, so every access to it misses V8's caches. Deleting a field
 * and putting it back makes it a hash table, which saves a quarter of a hit's CPU.
 */
function speedUp(response: Response): void {
  const { req } = response;
  Reflect.deleteProperty(response, 'req');
  response.req = req;
}

/** The deepest in the chain of prototypes, unless the app has patched Express itself. */
function stockMethods(response: Response): Pick<Response, 'json' | 'send'> {
  const parent = Object.getPrototypeOf(response) as Response;
  if ('json' in parent) return stockMethods(parent);
  const { json, send } = response;
  return json.name === 'json' && send.name === 'send' ? { json, send } : ({} as Response);
}

function defaultType(response: Response, type: string): string {
  const own = response.getHeader('content-type') as string | undefined;
  if (own === undefined) response.setHeader('content-type', `${type}; charset=utf-8`);
  return own ?? 'charset=utf-8';
}

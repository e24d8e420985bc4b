import { once } from 'node:events';
import { connect, createServer, type Server as Listener, type Socket } from 'node:net';
import { LOOPBACK, reservePort } from './ports.js';
import { type Direction, Link } from './proxy-link.js';
import type { Server } from './server.js';

const BOTH: readonly Direction[] = ['requests', 'replies'];

export interface Choice {
  /**
   * Picks the open connections whose first requests match, such as `/subscribe/i`, and throws if
   * there is none. Left out, a fault hits every connection, new ones too, until `restore()`.
   */
  readonly only?: RegExp;
}

type Fault = (link: Link) => void;

/** Stands on loopback between a private server and some of its clients, and fails as networks do. */
export class TcpProxy {
  /** The target's URL, with the proxy's port. */
  readonly url: string;
  private readonly listener: Listener;
  private readonly links: Link[] = [];
  private standingFaults: Fault[] = [];
  private targetPort: number;

  private constructor(
    targetUrl: string,
    readonly port: number,
  ) {
    const url = new URL(targetUrl);
    this.targetPort = Number(url.port);
    url.port = String(port);
    this.url = url.href;
    this.listener = createServer({ noDelay: true }, (client) =>
      this.join(client, connect({ host: LOOPBACK, port: this.targetPort, noDelay: true })),
    );
  }

  static async start(target: Pick<Server, 'url'>): Promise<TcpProxy> {
    const proxy = new TcpProxy(target.url, await reservePort());
    await once(proxy.listener.listen(proxy.port, LOOPBACK), 'listening');
    return proxy;
  }

  /** Leads new connections to another server, as a changed DNS record does. Open ones stay. */
  pointAt({ port }: Pick<Server, 'port'>): void {
    this.targetPort = port;
  }

  /** Closes the connections that are open now. Clients notice at once, and may connect again. */
  cut({ only }: Choice = {}): void {
    for (const link of this.choose(only)) link.cut();
  }

  /** Closes every connection, and each new one as it arrives. */
  refuse(): void {
    this.inflict((link) => link.cut());
  }

  /** Connections stay open and never carry anything again. Neither side hears the other close. */
  blackHole({ only }: Choice = {}): void {
    this.inflict(({ lanes }) => BOTH.forEach((direction) => lanes[direction].lose()), only);
  }

  /** Keeps traffic back until `restore()`, which delivers it even if its sender has gone. */
  hold({ only, direction }: Choice & { readonly direction?: Direction } = {}): void {
    const directions = direction ? [direction] : BOTH;
    this.inflict(({ lanes }) => directions.forEach((each) => lanes[each].hold()), only);
  }

  /** Puts the server this far away, each way, for as long as each connection lasts. */
  delay(ms: number): void {
    this.inflict(({ lanes }) => BOTH.forEach((direction) => (lanes[direction].delayMs = ms)));
  }

  /** What is being kept back, as text. */
  held(direction: Direction): string {
    return this.links.map(({ lanes }) => lanes[direction].waiting).join('');
  }

  /** Loses what is being kept back, and leaves its connections open. */
  drop(direction: Direction): void {
    for (const { lanes } of this.links) lanes[direction].drop();
  }

  /** Releases what is held and lets new connections work. Black-holed ones stay dead. */
  restore(): void {
    this.standingFaults = [];
    for (const { lanes } of this.links) BOTH.forEach((direction) => lanes[direction].release());
  }

  /** How many connections are open whose first requests match. */
  count(only: RegExp): number {
    return this.matching(only).length;
  }

  async stop(): Promise<void> {
    this.cut();
    await new Promise((closed) => this.listener.close(closed));
  }

  private join(client: Socket, server: Socket): void {
    const link = new Link(client, server);
    this.links.push(link);
    for (const fault of this.standingFaults) fault(link);
  }

  private inflict(fault: Fault, only?: RegExp): void {
    if (only === undefined) this.standingFaults.push(fault);
    this.choose(only).forEach(fault);
  }

  private choose(only: RegExp | undefined): Link[] {
    if (only === undefined) return this.links;
    const chosen = this.matching(only);
    if (chosen.length === 0) throw new Error(`No open connection has sent ${String(only)}`);
    return chosen;
  }

  private matching(pattern: RegExp): Link[] {
    return this.links.filter(({ isOpen, opening }) => isOpen && pattern.test(opening));
  }
}

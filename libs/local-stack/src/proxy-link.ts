import type { Socket } from 'node:net';

/** How much of what a client first sends is kept, to tell its connection from the others. */
const OPENING_LENGTH = 4096;

export type Direction = 'requests' | 'replies';

/** One direction of a connection. Its end travels like its bytes: in order, late or never. */
class Lane {
  delayMs: number = 0;
  private state: 'open' | 'held' | 'lost' = 'open';
  private readonly backlog: (Buffer | 'end')[] = [];

  constructor(
    from: Socket,
    private readonly to: Socket,
  ) {
    from.on('data', (bytes: Buffer) => this.send(bytes));
    from.on('close', () => this.send('end')).on('error', () => undefined);
  }

  get waiting(): string {
    return Buffer.concat(this.backlog.filter((item) => item !== 'end')).toString();
  }

  hold(): void {
    if (this.state === 'open') this.state = 'held';
  }

  release(): void {
    if (this.state === 'held') this.state = 'open';
    for (const item of this.backlog.splice(0)) this.carry(item);
  }

  drop(): void {
    this.backlog.length = 0;
  }

  lose(): void {
    this.state = 'lost';
    this.drop();
  }

  private send(item: Buffer | 'end'): void {
    if (this.delayMs === 0) this.carry(item);
    else setTimeout(() => this.carry(item), this.delayMs);
  }

  private carry(item: Buffer | 'end'): void {
    if (this.state === 'lost') return;
    if (this.state === 'held') this.backlog.push(item);
    else if (item === 'end') this.to.end();
    else this.to.write(item);
  }
}

/** One client's connection through a proxy. */
export class Link {
  opening: string = '';
  readonly lanes: Readonly<Record<Direction, Lane>>;

  constructor(
    private readonly client: Socket,
    private readonly server: Socket,
  ) {
    this.lanes = { requests: new Lane(client, server), replies: new Lane(server, client) };
    client.on('data', (bytes: Buffer) => {
      if (this.opening.length < OPENING_LENGTH) this.opening += bytes.toString('latin1');
    });
  }

  /** As its client sees it. */
  get isOpen(): boolean {
    return !this.client.destroyed;
  }

  cut(): void {
    this.client.destroy();
    this.server.destroy();
  }
}

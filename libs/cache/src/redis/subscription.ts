import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { createSubscriber, type RedisClient } from './connection.js';
import { withDeadline } from './deadline.js';

const HEARTBEAT = 1000;
const RETRY_DELAY = 250;

/**
 * Stays subscribed to a channel. A link that died silently still looks ready, so it is pinged, and
 * replaced when it does not answer. Messages sent in between are lost.
 */
export class Subscription {
  private readonly stopping: AbortController = new AbortController();
  private subscriber: Redis | undefined;

  constructor(
    private readonly client: RedisClient,
    private readonly channel: string,
    private readonly onMessage: (message: string) => void,
  ) {}

  /** Resolves after the first attempt, whether or not it succeeded. */
  start(): Promise<void> {
    return new Promise((attempted) => void this.keepSubscribed(attempted));
  }

  stop(): void {
    this.stopping.abort();
    this.subscriber?.disconnect();
  }

  private async keepSubscribed(attempted: () => void): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted) {
      await this.listen(attempted).catch(() => undefined);
      this.subscriber?.disconnect();
      attempted();
      await sleep(RETRY_DELAY, undefined, { signal }).catch(() => undefined);
    }
    attempted();
  }

  /** Listens on one connection for as long as it works. */
  private async listen(subscribed: () => void): Promise<void> {
    const subscriber = (this.subscriber = createSubscriber(this.client));
    if (subscriber === undefined) return;
    subscriber.on('error', () => undefined);
    subscriber.on('message', (_channel: string, message: string) => this.onMessage(message));
    await withDeadline(subscriber.connect(), 2 * HEARTBEAT);
    await withDeadline(subscriber.subscribe(this.channel), HEARTBEAT);
    subscribed();
    for (;;) {
      await sleep(HEARTBEAT, undefined, { signal: this.stopping.signal });
      await withDeadline(subscriber.ping(), HEARTBEAT);
    }
  }
}

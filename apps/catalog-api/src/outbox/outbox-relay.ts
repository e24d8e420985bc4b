import {
  Injectable,
  Logger,
  type OnApplicationBootstrap,
  type OnApplicationShutdown,
} from '@nestjs/common';
import { type LogThrottle, logThrottle } from '#cache/log-throttle.js';
import { LogReader, type Reach } from './log-reader.js';
import type { Change, Subject } from './outbox.repository.js';
import { TRUST_MS } from './redis-trust.js';

const POLL_MS = 250;
/** Enough to start a cursor, empty its cache and read on. */
const MOST_PASSES = 3;
/** Timers round to milliseconds, and two machines' clocks tick at slightly different rates. */
const TIMER_SLACK_MS = 10;

/** Runs this pod's passes over the log: four a second, and one for each write before it answers. */
@Injectable()
export class OutboxRelay implements OnApplicationBootstrap, OnApplicationShutdown {
  private readonly logger: Logger = new Logger(OutboxRelay.name);
  private readonly whenFailing: LogThrottle = logThrottle();
  private announced: Change[] = [];
  private running: Promise<unknown> = Promise.resolve();
  private next: Promise<Reach> | undefined;
  private poll: NodeJS.Timeout | undefined;

  constructor(private readonly reader: LogReader) {}

  /** Whether the last pass could read the log. */
  get reachesPostgres(): boolean {
    return this.reader.position !== undefined;
  }

  async onApplicationBootstrap(): Promise<void> {
    await this.nextPass();
    this.poll = setInterval(() => void this.nextPass(), POLL_MS);
  }

  /** The last hook, so that requests can drain first. A scheduled job would stop before they have. */
  onApplicationShutdown(): void {
    clearInterval(this.poll);
  }

  /**
   * Resolves with the write's result once no pod can serve what it replaced: when the only cache in
   * use has taken the invalidation or, failing that, when all trust from before the commit has run out.
   */
  async announce<Result>(
    subject: Subject,
    keys: readonly string[],
    write: Promise<Result>,
  ): Promise<Result> {
    const result = await write;
    // Named here too: another pod may deliver the rows first, and this one miss its broadcast.
    this.announced.push({ subject, keys });
    await new Promise<void>((resolve) => {
      const outwait = setTimeout(resolve, TRUST_MS + TIMER_SLACK_MS);
      void this.nextPass().then((reach) => {
        if (reach !== 'everywhere') return;
        clearTimeout(outwait);
        resolve();
      });
    });
    return result;
  }

  /** Resolves to whether this pod's cache has had every change that was committed before the call. */
  async catchUp(): Promise<boolean> {
    const reach = await this.nextPass();
    return reach === 'everywhere' || reach === 'here';
  }

  /** A pass that starts after this call. Passes never overlap, and all who wait share the next. */
  private nextPass(): Promise<Reach> {
    this.next ??= this.running.then(() => {
      this.next = undefined;
      return (this.running = this.pass().catch((error: unknown) => this.report(error)));
    });
    return this.next;
  }

  private async pass(): Promise<Reach> {
    let reach: Reach = await this.reader.pass(this.announced.splice(0));
    for (let passes = 1; reach === 'again' && passes < MOST_PASSES; passes++) {
      reach = await this.reader.pass([]);
    }
    return reach;
  }

  private report(error: unknown): Reach {
    this.whenFailing(() => this.logger.warn(`Invalidations are delayed. ${String(error)}`));
    return 'nowhere';
  }
}

import { Injectable, Logger } from '@nestjs/common';
import { type LogThrottle, logThrottle } from '#cache/log-throttle.js';
import { Job } from '../jobs/job.js';
import { LogReader } from './log-reader.js';
import { OutboxRepository, type Reading, type Snapshot } from './outbox.repository.js';

type Position = Pick<Reading, 'life' | 'snapshot'>;

const EVERY_MS = 1000;
/** Sees no transaction at all. */
const BEGINNING: Snapshot = '1:1:';
/** Starting over finds the rows that were locked, and so skipped, when their turn came. */
const START_OVER_EVERY = 60;

/** Deletes the rows of the log that every live cache has had. */
@Injectable()
export class LogPruner {
  private readonly logger: Logger = new Logger(LogPruner.name);
  private readonly whenFailing: LogThrottle = logThrottle();
  private prunedUpTo: Snapshot = BEGINNING;
  private previous: Position | undefined;
  private runs: number = 0;

  constructor(
    private readonly outbox: OutboxRepository,
    private readonly reader: LogReader,
  ) {}

  @Job('log-pruner', EVERY_MS)
  async run(): Promise<void> {
    const { position } = this.reader;
    if (!position) return;
    await this.prune(position).catch((error: unknown) => {
      this.whenFailing(() => this.logger.warn(`The change log is not pruned. ${String(error)}`));
    });
  }

  /** It stays one call behind, so that a pod which has no Redis, and no cursor, sees each row too. */
  private async prune(position: Position): Promise<void> {
    const { previous } = this;
    this.previous = position;
    const isSameLife = previous?.life === position.life;
    if (!isSameLife || ++this.runs % START_OVER_EVERY === 0) this.prunedUpTo = BEGINNING;
    if (isSameLife) this.prunedUpTo = await this.outbox.prune(this.prunedUpTo, previous.snapshot);
  }
}

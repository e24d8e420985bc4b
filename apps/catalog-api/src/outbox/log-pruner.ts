import { Injectable } from '@nestjs/common';
import { OutboxRepository, type Reading, type Snapshot } from './outbox.repository.js';

type Position = Pick<Reading, 'life' | 'snapshot'>;

/** Sees no transaction at all. */
const BEGINNING: Snapshot = '1:1:';
/** Starting over finds the rows that were locked, and so skipped, when their turn came. */
const START_OVER_EVERY = 60;

/** Deletes the rows of the log that every live cache has had. */
@Injectable()
export class LogPruner {
  private prunedUpTo: Snapshot = BEGINNING;
  private previous: Position | undefined;
  private runs: number = 0;

  constructor(private readonly outbox: OutboxRepository) {}

  /** It stays one call behind, so that a pod which has no Redis, and no cursor, sees each row too. */
  async prune(position: Position): Promise<void> {
    const { previous } = this;
    this.previous = position;
    const isSameLife = previous?.life === position.life;
    if (!isSameLife || ++this.runs % START_OVER_EVERY === 0) this.prunedUpTo = BEGINNING;
    if (isSameLife) this.prunedUpTo = await this.outbox.prune(this.prunedUpTo, previous.snapshot);
  }
}

import { Injectable } from '@nestjs/common';
import { DatabaseUnavailableError, sqlState, StandbyError } from './errors.js';
import { DatabaseLife } from './life.js';

/** The statements that are watched take a millisecond or two. */
const SILENT_AFTER_MS = 400;

/** Whether this pod reaches the primary, as told by the quick statements that it keeps sending. */
@Injectable()
export class DatabaseReach {
  private readonly unanswered: Set<{ readonly sentAt: number }> = new Set();
  private failure: DatabaseUnavailableError | undefined;

  constructor(private readonly life: DatabaseLife) {}

  get isReached(): boolean {
    const [oldest] = this.unanswered;
    return !this.failure && (!oldest || performance.now() - oldest.sentAt < SILENT_AFTER_MS);
  }

  get isAtStandby(): boolean {
    return this.failure?.cause instanceof StandbyError;
  }

  async watch<Rows>(statement: Promise<Rows>): Promise<Rows> {
    const sent = { sentAt: performance.now() };
    this.unanswered.add(sent);
    try {
      const rows = await statement;
      this.failure = undefined;
      return rows;
    } catch (error) {
      this.failure = error instanceof DatabaseUnavailableError ? error : undefined;
      // Whatever silenced this connection may have silenced the idle ones too.
      if (this.failure && !sqlState(this.failure.cause)) this.life.retireConnections();
      throw error;
    } finally {
      this.unanswered.delete(sent);
    }
  }
}

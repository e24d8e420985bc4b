import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import ms from 'ms';
import { Database, type Queryable } from '../database/database.js';
import { DatabaseUnavailableError, sqlState } from '../database/errors.js';
import { Settings } from '../settings/settings.js';
import type { TrendingWindow } from '../settings/windows.js';
import { type PassState, TrendingRepository } from './trending.repository.js';

const RETRY_MS = { least: 25, most: 175 };
const CANCELLED = '57014';

/** Whether the saved pass will do for someone who asked at that time. */
export type Suffices = (saved: PassState, askedAt: number) => boolean;

/** No pass was tried, because the last one has failed. */
export class RestingError extends DatabaseUnavailableError {}

/**
 * Runs the aggregates. A window has one pass at a time, which all who can use it share, and three
 * windows have one at once. Advisory locks see to that, so it holds without Redis.
 */
@Injectable()
export class Passes {
  private readonly timeoutMs: number;

  constructor(
    private readonly database: Database,
    settings: Settings,
  ) {
    this.timeoutMs = ms(settings.trending.loadTimeout);
  }

  /**
   * Resolves once a pass that suffices has been saved, to whether there was none at first. A pod holds
   * no connection while it waits, and Postgres gives up at the moment that the cache does.
   */
  async ensure(window: TrendingWindow, suffices: Suffices): Promise<boolean> {
    const deadline = performance.now() + this.timeoutMs;
    let askedAt: number | undefined;
    let ranSince: number | undefined;
    let wasLacking = false;

    const attempt = async (rankings: TrendingRepository): Promise<boolean> => {
      // 1. Look only after the locks, since the last holder may just have saved one.
      const hasTurn = await rankings.takeTurn(window);
      const saved = await rankings.state(window);
      if (suffices(saved, (askedAt ??= saved.now))) return true;
      wasLacking = true;

      // 2. A pass that has run out of time would only do so again. Postgres gets as long to recover.
      if (saved.now < saved.restsUntil) {
        throw new RestingError(`the ${window.name} ranking has just run out of time`);
      }

      // 3. Run it, or leave it to whoever has the turn.
      if (!hasTurn) return false;
      ranSince = performance.now();
      await rankings.pass(window);
      return true;
    };

    try {
      for (
        let timeoutMs = this.timeoutMs;
        timeoutMs > 0;
        timeoutMs = deadline - performance.now()
      ) {
        const work = (tx: Queryable): Promise<boolean> => attempt(new TrendingRepository(tx));
        if (await this.database.transaction(work, { timeoutMs })) return wasLacking;
        await sleep(RETRY_MS.least + Math.random() * (RETRY_MS.most - RETRY_MS.least));
      }
    } catch (error) {
      if (ranSince !== undefined && sqlState((error as Error).cause) === CANCELLED) {
        const rankings = new TrendingRepository(this.database);
        await rankings.noteTimeout(window, performance.now() - ranSince).catch(() => undefined);
      }
      throw error;
    }
    throw new DatabaseUnavailableError(
      `the ${window.name} ranking has waited in vain for its turn`,
    );
  }
}

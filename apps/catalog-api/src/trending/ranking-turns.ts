import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { Database, type Deadline, type Queryable } from '../database/database.js';
import { DatabaseUnavailableError } from '../database/errors.js';

const TURNS = 3;
/** The rest is kept for the home page, which a crawl of the categories must not hold up. */
export const LONG_TAIL_TURNS = 2;
/** The first half of each turn's advisory lock: "rank" in ASCII. */
const LOCK_CLASS = 0x72616e6b;
const RETRY_MS = { least: 25, most: 175 };

/**
 * Takes the highest turn up to $1 that is free. A pod that freezes while it has one is cut off
 * after 3 s, which is when its lock in Redis lapses too.
 */
const TAKE_TURN = `
  SELECT set_config('idle_in_transaction_session_timeout', '3s', true)
  FROM generate_series($1::integer, 1, -1) AS turn
  WHERE pg_try_advisory_xact_lock(${LOCK_CLASS}, turn) LIMIT 1`;

/**
 * Lets three rankings run in Postgres at once, whatever the size of the fleet. Redis keeps pods from
 * running the same one, and this holds without it. A pod that waits holds no connection.
 */
@Injectable()
export class RankingTurns {
  constructor(private readonly database: Database) {}

  /** As `Database.transaction`, once there is a turn. The wait counts towards the deadline. */
  async transaction<T>(
    work: (tx: Queryable) => Promise<T>,
    { timeoutMs, isLongTail }: Required<Deadline> & { isLongTail: boolean },
  ): Promise<T> {
    const turns = isLongTail ? LONG_TAIL_TURNS : TURNS;
    const deadline = performance.now() + timeoutMs;
    for (let leftMs = timeoutMs; leftMs > 0; leftMs = deadline - performance.now()) {
      const done = await this.database.transaction(
        async (tx) => (await tx.query(TAKE_TURN, [turns])).length > 0 && { result: await work(tx) },
        { timeoutMs: leftMs },
      );
      if (done) return done.result;
      await sleep(RETRY_MS.least + Math.random() * (RETRY_MS.most - RETRY_MS.least));
    }
    throw new DatabaseUnavailableError(`${turns} other rankings were running all the time`);
  }
}

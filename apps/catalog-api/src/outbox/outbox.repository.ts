import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { Database } from '../database/database.js';
import { DatabaseLife } from '../database/life.js';
import { DatabaseReach } from '../database/reach.js';
import { Settings } from '../settings/settings.js';
import { DEFAULT_WINDOWS } from '../settings/windows.js';
import { ADVANCE, ENROL, PRUNE, READ } from './outbox.sql.js';
import { TRUST_MS } from './redis-trust.js';

/**
 * A table whose rows are cached; `offers`, for categories in whose rankings a listing has gone or changed; or
 * `rankings`, for a request to rebuild those.
 */
export type Subject = 'categories' | 'sellers' | 'listings' | 'offers' | 'rankings';

export interface Change {
  subject: Subject;
  /** The ids of the rows that changed, or null if any may have. */
  keys: readonly string[] | null;
}

/** A `pg_snapshot` as text: which transactions had committed at some moment. */
export type Snapshot = string;

/** How far one cache has got in the log. */
export interface Cursor {
  token: string;
  /** Null until the cache has been emptied. */
  delivered: Snapshot | null;
  /** Since its last heartbeat. */
  ageMs: number;
  /** A crash may just have taken all cursors, and another cache may still be trusted without one. */
  isNew: boolean;
}

/** The log and the cursors, as of one snapshot. */
export interface Reading {
  life: string;
  snapshot: Snapshot;
  /** Null if the cache has none in this life of the database. */
  cursor: Cursor | null;
  /** Since the cursor or, without one, since the snapshot that the caller gave. */
  changes: Change[];
  /** Whether some pod may be trusting another cache. */
  hasOtherCaches: boolean;
}

/** It has a connection of its own: a full pool must not end the trust that spares that pool. */
@Injectable()
export class OutboxRepository implements OnApplicationShutdown {
  private readonly database: Database;
  /** Pods with other windows invalidate other keys, so they follow the log with another cursor. */
  private readonly suffix: string;

  constructor(
    settings: Settings,
    life: DatabaseLife,
    private readonly reach: DatabaseReach,
  ) {
    this.database = new Database({ url: settings.databaseUrl, poolMax: 1, life });
    const byLength = settings.windows.toSorted((one, other) => one.hours - other.hours);
    const windows = byLength.map(({ name }) => name).join();
    this.suffix = windows === DEFAULT_WINDOWS ? '' : ` ${windows}`;
  }

  /** @param since where to read from if the cache is unknown or has no cursor */
  async read(cache: string | undefined, since: Snapshot | undefined): Promise<Reading> {
    return (await this.row<Reading>(READ, [cache && cache + this.suffix, since], true))!;
  }

  /** Starts a cursor from null, and gives its token. It gives none if another pod has just done so. */
  async enrol(cache: string): Promise<string | undefined> {
    return (await this.row<{ token: string }>(ENROL, [cache + this.suffix]))?.token;
  }

  /** Also a heartbeat. It does nothing if the cursor has moved or gone since it was read. */
  async advance({ token, delivered }: Cursor, to: Snapshot): Promise<void> {
    await this.row(ADVANCE, [token, delivered, to]);
  }

  /** Deletes the rows between two snapshots that every live cursor has passed. Tells how far it got. */
  async prune(from: Snapshot, to: Snapshot): Promise<Snapshot> {
    return (await this.row<{ upTo: Snapshot | null }>(PRUNE, [from, to]))?.upTo ?? from;
  }

  onApplicationShutdown(): Promise<void> {
    return this.database.close();
  }

  /** A slower answer than this would come too late to extend the pod's trust in Redis. */
  private async row<Row>(sql: string, params: unknown[], isRead = false): Promise<Row | undefined> {
    const rows = this.database.query<Row>(sql, params, { timeoutMs: TRUST_MS, isRead });
    return (await this.reach.watch(rows))[0];
  }
}

import { Injectable } from '@nestjs/common';

/**
 * Differs after a restart, a promotion, and any restore that replaces the database or its tables.
 * It needs no rights.
 */
export const LIFE_SQL = `concat_ws('-',
  extract(epoch FROM pg_postmaster_start_time()),
  (SELECT oid FROM pg_database WHERE datname = current_database()),
  'categories'::regclass::oid, 'sellers'::regclass::oid, 'listings'::regclass::oid)`;

/**
 * Which life the database is in, as the newest connection has found it. One life may lack commits of
 * the last, so nothing that was read in one holds in another.
 */
@Injectable()
export class DatabaseLife {
  current: string = '';
  /** When the first and the newest connections that have found it were opened. */
  private firstOpenedAt: number = -Infinity;
  private newestOpenedAt: number = -Infinity;

  /** Takes what a connection has found. False if that is another life, and a newer one knows better. */
  accepts(found: string, openedAt: number): boolean {
    if (found !== this.current) {
      if (openedAt <= this.newestOpenedAt) return false;
      this.firstOpenedAt = this.current === '' ? -Infinity : openedAt;
      this.current = found;
    }
    this.newestOpenedAt = Math.max(this.newestOpenedAt, openedAt);
    return true;
  }

  /** Whether a connection from then may lead to a deposed primary. */
  beganAfter(openedAt: number): boolean {
    return openedAt < this.firstOpenedAt;
  }
}

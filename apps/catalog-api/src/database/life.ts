import { Injectable } from '@nestjs/common';

/**
 * Differs after a restart, a promotion, and whatever replaces the database or a table's file, as a
 * restore or a rewrite by `ALTER TABLE` does. None of these fires a trigger. It needs no rights.
 */
export const LIFE_SQL = `concat_ws('-',
  extract(epoch FROM pg_postmaster_start_time()),
  (SELECT oid FROM pg_database WHERE datname = current_database()),
  pg_relation_filenode('categories'), pg_relation_filenode('sellers'),
  pg_relation_filenode('listings'))`;

/**
 * Which life the database is in, as the newest connection has found it. One life may lack commits of
 * the last, so nothing that was read in one holds in another.
 */
@Injectable()
export class DatabaseLife {
  current: string = '';
  /** When the newest connection that has found it was opened. */
  private newestOpenedAt: number = -Infinity;
  private retiredBefore: number = -Infinity;

  /** Takes what a connection has found. False if that is another life, and a newer one knows better. */
  accepts(found: string, openedAt: number): boolean {
    if (found !== this.current) {
      if (openedAt <= this.newestOpenedAt) return false;
      if (this.current !== '') this.retiredBefore = Math.max(this.retiredBefore, openedAt);
      this.current = found;
    }
    this.newestOpenedAt = Math.max(this.newestOpenedAt, openedAt);
    return true;
  }

  retireConnections(): void {
    this.retiredBefore = performance.now();
  }

  /** Whether a connection from then may lead to a deposed primary, or nowhere. */
  hasRetired(openedAt: number): boolean {
    return openedAt < this.retiredBefore;
  }
}

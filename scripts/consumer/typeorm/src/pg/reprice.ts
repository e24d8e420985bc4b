import type { StampedeCache } from 'nestjs-stampede-cache';
import type { ClientBase } from 'pg';
import { price } from '../prices.service.js';

export function reprice(
  cache: StampedeCache,
  client: ClientBase,
  id: string,
  cents: number,
): Promise<void> {
  return cache.transaction(async () => {
    await client.query('BEGIN');
    try {
      await client.query('UPDATE prices SET cents = $2 WHERE id = $1', [id, cents]);
      await cache.invalidate(price, id);
      await client.query('COMMIT');
    } catch (error) {
      await client.query('ROLLBACK');
      throw error;
    }
  });
}

import { Injectable } from '@nestjs/common';
import { DatabaseLife } from '../database/life.js';

/** The longest that any pod can go on serving a price or a profile that has changed. */
export const TRUST_MS = 1000;

/** Every change that this life of the database had committed by `moment` has reached this cache. */
export interface Delivery {
  readonly cache: string;
  readonly life: string;
  /** A `performance.now()`. */
  readonly moment: number;
}

/**
 * Whether this pod may answer never-stale reads from Redis. It may for one second from its last
 * delivery, and only while it has the same Redis and the same database.
 */
@Injectable()
export class RedisTrust {
  private last: Delivery = { cache: '', life: '', moment: performance.now() - TRUST_MS };

  constructor(private readonly life: DatabaseLife) {}

  extend(delivery: Delivery): void {
    this.last = delivery;
  }

  /** How long ago the last delivery began. */
  lag(): number {
    return performance.now() - this.last.moment;
  }

  left(cache: string | undefined): number {
    const { last, life } = this;
    return cache === last.cache && life.current === last.life ? TRUST_MS - this.lag() : 0;
  }
}

import { Injectable } from '@nestjs/common';
import { StampedeCache } from '#cache';
import { Job } from '../jobs/job.js';

const EVERY_MS = 250;

/** Rebuilds the rankings before they turn stale. Every pod runs it, and Redis decides which one loads. */
@Injectable()
export class Warmer {
  constructor(private readonly cache: StampedeCache) {}

  @Job('warmer', EVERY_MS)
  run(): void {
    this.cache.warm();
  }
}

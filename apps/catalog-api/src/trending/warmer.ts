import { Injectable } from '@nestjs/common';
import { StampedeCache } from '#cache';
import { Job } from '../jobs/job.js';
import { Settings } from '../settings/settings.js';
import { trendingCache } from './trending.caches.js';
import { TrendingService } from './trending.service.js';

const EVERY_MS = 250;

/** Rebuilds the rankings before they turn stale. Every pod runs it, and Redis decides which one loads. */
@Injectable()
export class Warmer {
  private readonly preparations: Map<string, 'running' | 'over'> = new Map();

  constructor(
    private readonly cache: StampedeCache,
    private readonly trending: TrendingService,
    private readonly settings: Settings,
  ) {}

  @Job('warmer', EVERY_MS)
  run(): void {
    this.cache.warm();
    for (const { name } of this.settings.windows) this.prepareOnce(name);
  }

  /** Whether this pod has seen to it that the window's categories can be looked up, or has failed to. */
  hasPrepared(window: string): boolean {
    return this.preparations.get(window) === 'over';
  }

  /** Redis may hold a ranking whose pass Postgres lacks. Only once it is held, or there would be two. */
  private prepareOnce(window: string): void {
    if (this.preparations.has(window) || !this.cache.peek(trendingCache, { window })) return;
    this.preparations.set(window, 'running');
    void this.trending.prepare({ window }).over.then(() => this.preparations.set(window, 'over'));
  }
}

import { Injectable } from '@nestjs/common';
import ms from 'ms';
import { Loads, StampedeCache } from '#cache';
import { Database } from '../database/database.js';
import { DatabaseUnavailableError } from '../database/errors.js';
import { Settings } from '../settings/settings.js';
import type { TrendingWindow } from '../settings/windows.js';
import { categoryRankingOf, homeRankingOf, type Period } from './entries.js';
import { Passes, type Suffices } from './passes.js';
import type { CategoryRanking, HomeRanking } from './rankings.js';
import {
  type CategoryArgs,
  categoryTrendingCache,
  trendingCache,
  type WindowArgs,
} from './trending.caches.js';
import { TrendingMetrics } from './trending.metrics.js';
import { type PassState, type Saved, TrendingRepository } from './trending.repository.js';

/** The rankings' loaders. A window's rebuild runs its pass, and a category's load only looks it up. */
@Injectable()
export class TrendingService {
  private readonly rankings: TrendingRepository;
  private readonly staleUntilMs: number;
  /** By window: the wait for a pass, which all of this pod's lookups that need one share. */
  private readonly awaited: Map<string, Promise<void>> = new Map();

  constructor(
    private readonly passes: Passes,
    private readonly cache: StampedeCache,
    private readonly settings: Settings,
    private readonly metrics: TrendingMetrics,
    database: Database,
  ) {
    this.rankings = new TrendingRepository(database);
    this.staleUntilMs = ms(settings.trending.staleUntil);
  }

  /** It holds everything that was written before the call. */
  @Loads(trendingCache)
  async categories(args: WindowArgs): Promise<HomeRanking> {
    const window = this.windowOf(args);
    await this.ensure(window, ({ beganAt }, askedAt) => beganAt >= askedAt);
    const saved = await this.rankings.lookUp(window);
    return homeRankingOf(this.periodOf(window, saved), saved);
  }

  /** Resolves to undefined if the category is unknown, or is kept out of trending. */
  @Loads(categoryTrendingCache)
  async listings(args: CategoryArgs): Promise<CategoryRanking | undefined> {
    const window = this.windowOf(args);
    let saved = await this.rankings.lookUp(window, args.category);
    if (saved.categories.length > 0 && !this.isRecent(window, saved)) {
      await this.prepare(args);
      saved = await this.rankings.lookUp(window, args.category);
    }
    const [found] = saved.categories;
    return found && categoryRankingOf(this.periodOf(window, saved), found);
  }

  /** Sees to it that a window has a recent pass. A crash of Postgres leaves it none. */
  prepare(args: WindowArgs): Promise<void> {
    const window = this.windowOf(args);
    const suffices: Suffices = (saved, askedAt) =>
      this.isRecent(window, saved) || saved.endedAt >= askedAt;
    const waiting =
      this.awaited.get(window.name) ??
      this.ensure(window, suffices).finally(() => this.awaited.delete(window.name));
    this.awaited.set(window.name, waiting);
    return waiting;
  }

  private async ensure(window: TrendingWindow, suffices: Suffices): Promise<void> {
    const isNew = await this.passes.ensure(window, suffices).catch((error: unknown) => {
      this.metrics.reportFailure(window, error);
      throw error;
    });
    // Not through the change log, where that would start another pass. The cache resends it if need be.
    if (isNew) this.cache.expireAll(categoryTrendingCache).catch(() => undefined);
  }

  /** The window's own rebuild is due long before this turns false. */
  private isRecent({ freshMs }: TrendingWindow, { now, beganAt, endedAt }: PassState): boolean {
    return now - endedAt <= 2 * freshMs && now - beganAt < this.staleUntilMs;
  }

  private periodOf({ name, freshMs }: TrendingWindow, { now, beganAt, endedAt }: Saved): Period {
    if (beganAt === 0) throw new DatabaseUnavailableError(`the ${name} ranking has just been lost`);
    const timing = {
      freshMs,
      livesForMs: this.staleUntilMs - (now - beganAt),
      passMs: endedAt - beganAt,
    };
    return { window: name, generatedAt: new Date(beganAt).toISOString(), timing };
  }

  private windowOf({ window }: WindowArgs): TrendingWindow {
    return this.settings.windows.find(({ name }) => name === window)!;
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import ms from 'ms';
import { Loads, StampedeCache } from '#cache';
import { Database } from '../database/database.js';
import { DatabaseUnavailableError } from '../database/errors.js';
import { Settings } from '../settings/settings.js';
import type { TrendingWindow } from '../settings/windows.js';
import { categoryRankingOf, homeRankingOf, type Period } from './entries.js';
import { Passes, RestingError, type Suffices } from './passes.js';
import type { CategoryRanking, HomeRanking } from './rankings.js';
import {
  type CategoryArgs,
  categoryTrendingCache,
  trendingCache,
  type WindowArgs,
} from './trending.caches.js';
import { TrendingMetrics } from './trending.metrics.js';
import { type PassState, type Saved, TrendingRepository } from './trending.repository.js';

/** All windows' lookups share a few permits, so one that awaits a pass must not keep its own for long. */
const LOOKUP_PATIENCE_MS = 3000;

/** A wait for a pass. Neither promise rejects. */
interface Preparation {
  readonly over: Promise<void>;
  /** Resolves when it is over, or has lasted too long for a lookup. */
  readonly briefly: Promise<void>;
}

/** The rankings' loaders. A window's rebuild runs its pass, and a category's load only looks it up. */
@Injectable()
export class TrendingService {
  private readonly rankings: TrendingRepository;
  private readonly staleUntilMs: number;
  /** By window: the wait for a pass, which all of this pod's lookups that need one share. */
  private readonly awaited: Map<string, Preparation> = new Map();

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
      const { briefly } = this.prepare(args);
      if (!this.isServable(saved)) {
        await briefly;
        saved = await this.rankings.lookUp(window, args.category);
      }
    }
    const [found] = saved.categories;
    return found && categoryRankingOf(this.periodOf(window, saved), found);
  }

  /** Sees to it that a window has a recent pass. A crash of Postgres leaves it none. */
  prepare(args: WindowArgs): Preparation {
    const window = this.windowOf(args);
    const suffices: Suffices = (saved, askedAt) =>
      this.isRecent(window, saved) || saved.endedAt >= askedAt;
    const running = this.awaited.get(window.name);
    if (running) return running;
    const over = this.ensure(window, suffices)
      .catch(() => undefined)
      .finally(() => this.awaited.delete(window.name));
    const briefly = Promise.race([over, sleep(LOOKUP_PATIENCE_MS, undefined, { ref: false })]);
    this.awaited.set(window.name, { over, briefly });
    return { over, briefly };
  }

  private async ensure(window: TrendingWindow, suffices: Suffices): Promise<void> {
    const isNew = await this.passes.ensure(window, suffices).catch((error: unknown) => {
      if (!(error instanceof RestingError)) this.metrics.reportFailure(window, error);
      throw error;
    });
    // Not through the change log, where that would start another pass. The cache resends it if need be.
    if (isNew) this.cache.expireAll(categoryTrendingCache).catch(() => undefined);
  }

  /** The window's own rebuild is due long before this turns false. */
  private isRecent({ freshMs }: TrendingWindow, saved: PassState): boolean {
    return saved.now - saved.endedAt <= 2 * freshMs && this.isServable(saved);
  }

  private isServable({ now, beganAt }: PassState): boolean {
    return now - beganAt < this.staleUntilMs;
  }

  private periodOf({ name, freshMs }: TrendingWindow, saved: Saved): Period {
    if (!this.isServable(saved))
      throw new DatabaseUnavailableError(`it has no ${name} ranking yet`);
    const { now, beganAt, endedAt } = saved;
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

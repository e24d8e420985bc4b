/** How large and how long a scenario is. Times are milliseconds. */
export interface Size {
  readonly pods: number;
  /** As for `catalog seed`. */
  readonly scale: number;
  readonly categories: number;
  /** Visitors' requests a second, over all pods. */
  readonly rate: number;
  /** Traffic before the fault. */
  readonly leadMs: number;
  readonly outageMs: number;
  /** Trending's fresh time, where a scenario needs refreshes. */
  readonly freshMs: number;
  /** Trending's fresh time, where a scenario piles its refreshes up. */
  readonly pileUpFreshMs: number;
  /** Trending's stale life, where a scenario waits for its end. */
  readonly lifeMs: number;
  readonly shutdownDelayMs: number;
  /** More than a pod runs and queues. */
  readonly coldKeys: number;
}

export const FULL: Size = {
  pods: 12,
  scale: 0.1,
  categories: 600,
  rate: 600,
  leadMs: 3000,
  outageMs: 8000,
  freshMs: 3000,
  pileUpFreshMs: 5000,
  lifeMs: 9000,
  shutdownDelayMs: 2000,
  coldKeys: 2000,
};

/** For tests. */
export const SMALL: Size = {
  pods: 2,
  scale: 0.02,
  categories: 100,
  rate: 60,
  leadMs: 200,
  outageMs: 2000,
  freshMs: 700,
  pileUpFreshMs: 700,
  lifeMs: 2500,
  shutdownDelayMs: 300,
  coldKeys: 1200,
};

export const HOME_KEY = 'catalog:trending:v3';
export const HOME_WINDOW_HOURS = 168;

/** The service's defaults, which the unprotected pods copy. */
export const FRESH_MS = 10 * 60_000;
export const STALE_UNTIL_MS = 60 * 60_000;

/** Each stage keeps the defences of the one before it. */
export const STAGES = {
  'cache-aside': { title: 'plain cache-aside', servesStale: false },
  singleflight: { title: '+ singleflight', servesStale: false },
  lock: { title: '+ lock', servesStale: false },
  stale: { title: '+ stale-while-revalidate', servesStale: true },
  shipped: { title: 'the service as shipped', servesStale: true },
} as const;

export type Stage = keyof typeof STAGES;
export type Defence = Exclude<Stage, 'shipped'>;

export interface DrillOptions {
  readonly stages: readonly Stage[];
  readonly pods: number;
  readonly rate: number;
  /** Of the traffic around each event, in seconds. */
  readonly duration: number;
  readonly scale: number;
  /** If given, entries are fresh for this many seconds, and the drill only watches them expire. */
  readonly fresh?: number;
}

export function freshMsOf({ fresh }: DrillOptions): number {
  return fresh === undefined ? FRESH_MS : Math.round(fresh * 1000);
}

import { setTimeout as sleep } from 'node:timers/promises';
import { max } from 'd3-array';
import { type Sample, sendTraffic, type TrafficPlan } from '../harness/traffic.js';
import { type Fleet, TRENDING_PATHS } from './fleet.js';

/** How many listings the visitors look at. */
const POPULAR = 20;
/** Visitors leave by themselves, should a scenario hang. */
const LONGEST_VISIT_MS = 300_000;
const REQUESTS_PER_MS_AT_ONCE = 10;

/** Times are milliseconds since the epoch. */
export interface Visit extends Sample {
  readonly sentAt: number;
  readonly endedAt: number;
}

/** Sends the visitors home, and resolves to all of their requests. */
export type Leave = () => Promise<Visit[]>;

export const isTrending = ({ path }: Visit): boolean => TRENDING_PATHS.includes(path);
export const isPrice = ({ path }: Visit): boolean => path.startsWith('/listings/');
export const hasFailed = ({ status }: Visit): boolean => status !== 200;
export const isStale = ({ cacheStatus = '' }: Visit): boolean => cacheStatus.includes('stale');
export const hasWaited = ({ cacheStatus = '' }: Visit): boolean => cacheStatus.includes('fwd=miss');
export const isRefusal = ({ status, retryAfter }: Visit): boolean =>
  status === 503 && Number(retryAfter) >= 1;
export const isBadFailure = (visit: Visit): boolean => hasFailed(visit) && !isRefusal(visit);
export const slowest = (visits: readonly Visit[]): number =>
  max(visits, ({ latencyMs }) => latencyMs) ?? NaN;

/**
 * The slowest read that a pod answered from its own memory. Such a read waits for nothing but the
 * CPU, so this is how much of any other time is the machine's.
 */
export function machineDelay(visits: readonly Visit[]): number {
  return slowest(
    visits.filter((visit) => isTrending(visit) && !hasFailed(visit) && !hasWaited(visit)),
  );
}

/** When Postgres began the ranking that the visit got. */
export function builtAt({ body = '' }: Visit): number {
  return Date.parse((JSON.parse(body) as { generatedAt: string }).generatedAt);
}

export function urlsOf({ pods }: Pick<Fleet, 'pods'>): string[] {
  return pods.map(({ url }) => url);
}

async function send(plan: TrafficPlan): Promise<Visit[]> {
  const { startedAt, samples } = await sendTraffic({ ...plan, keepBodies: true });
  return samples.map((sample) => ({
    ...sample,
    sentAt: startedAt + sample.atMs + sample.lateMs,
    endedAt: startedAt + sample.atMs + sample.latencyMs,
  }));
}

/** Asks for each path in turn, on every origin, at a steady rate. */
export function browse(
  fleet: Fleet,
  urls: readonly string[],
  paths: readonly string[],
  rate: number = fleet.size.rate,
): Leave {
  const closing = new AbortController();
  const path = (index: number): string => paths[Math.floor(index / urls.length) % paths.length]!;
  const visits = send({ urls, path, rate, durationMs: LONGEST_VISIT_MS, signal: closing.signal });
  return fleet.atEnd(() => {
    closing.abort();
    return visits;
  });
}

/** Three requests in four are for a home-page ranking, and the fourth is for a price. */
export async function admitVisitors(
  fleet: Fleet,
  urls: readonly string[] = urlsOf(fleet),
): Promise<Leave> {
  const paths = fleet.listingIds
    .slice(0, POPULAR)
    .flatMap((id) => [...TRENDING_PATHS, `/listings/${id}`]);
  const leave = browse(fleet, urls, paths);
  await sleep(fleet.size.leadMs);
  return leave;
}

/** One request for each path, all at once, spread over the origins. */
export function rush(urls: readonly string[], paths: readonly string[]): Promise<Visit[]> {
  const durationMs = paths.length / REQUESTS_PER_MS_AT_ONCE;
  return send({
    urls,
    path: (index) => paths[index]!,
    rate: REQUESTS_PER_MS_AT_ONCE * 1000,
    durationMs,
  });
}

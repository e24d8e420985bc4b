import { setTimeout as sleep } from 'node:timers/promises';
import type { Pod } from '../../harness/pod.js';
import { type Scenario, TRENDING_KEYS } from '../fleet.js';
import { OUTAGES } from '../outages.js';
import { tooSoon } from '../../harness/postgres-view.js';
import { admitVisitors, hasFailed } from '../visitors.js';
import { judgeStaleLife, outlastStaleLife } from './postgres-down.js';

const MINUTE_MS = 60_000;
const OFFSETS_MINUTES = [10, -10];
const SHIFT_CLOCK = new URL('../../../dist/faults/shift-clock.js', import.meta.url);
/** A warmed key may be rebuilt half way through its shortest fresh time. */
const EARLIEST_REFRESH = 0.45;

/** One pod is ahead and one behind. Then Postgres fails, to show when each lets its rankings go. */
export const wrongClocks: Scenario = async (fleet, findings) => {
  const { freshMs, lifeMs, outageMs } = fleet.size;
  const own = OFFSETS_MINUTES.map((minutes) => ({
    NODE_OPTIONS: `--import=${SHIFT_CLOCK.href}`,
    CLOCK_OFFSET_MS: `${minutes * MINUTE_MS}`,
  }));
  await fleet.prepare({ freshMs, lifeMs, own });
  for (const [index, minutes] of OFFSETS_MINUTES.entries()) {
    findings.exactly(
      `Clock of pod ${index} by its log, minutes`,
      minutesOff(fleet.pods[index]!),
      minutes,
      'timed',
    );
  }

  const since = Date.now();
  const leave = await admitVisitors(fleet);
  await sleep(outageMs);
  const until = Date.now();
  await fleet.inflict(OUTAGES['postgres-failing']);
  const refusals = await outlastStaleLife(fleet);
  const visits = await leave();

  const loads = await fleet.postgres.loads('trending', since, until);
  const extra = tooSoon(loads, EARLIEST_REFRESH * freshMs, ({ key }) => key);
  findings.none(
    'Failed reads while Postgres worked',
    visits.filter(({ endedAt }) => endedAt < until).filter(hasFailed),
  );
  findings.atLeast('Trending loads', loads.length, TRENDING_KEYS.length);
  findings.none('Early rebuilds', extra, await fleet.givenRedis());
  judgeStaleLife(fleet, findings, [...visits, ...refusals]);
};

function minutesOff({ program }: Pod): number {
  const lastLine = program.output.trim().split('\n').at(-1)!;
  const { timestamp } = JSON.parse(lastLine) as { timestamp: number | string };
  return Math.round((new Date(timestamp).getTime() - Date.now()) / MINUTE_MS);
}

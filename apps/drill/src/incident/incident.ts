import { pathToFileURL } from 'node:url';
import { groups, quantile } from 'd3-array';
import { markdownTable } from 'markdown-table';
import { readSetting } from '../figures/setting.js';
import { Stack } from '../harness/stack.js';
import { AggregateLog, LOG_SETTINGS } from './aggregate-log.js';
import { drawChart } from './chart.js';
import { type Episode, type KeyEvent, play, warmUp } from './episode.js';
import { connectionsFor, startShippedPods, startUnprotectedPods } from './fleets.js';
import { writeReport } from './report.js';
import { type DrillOptions, freshMsOf, STAGES } from './stages.js';
import { COLUMNS, rowOf, TEXT_COLUMNS } from './table.js';
import { describeVerdict, judge } from './verdict.js';

const NOTABLE_LATENESS_MS = 50;

/** Runs the stages and reports them. */
export async function runIncident(options: DrillOptions): Promise<void> {
  const setup = `${describeLoad(options)} ${(await readSetting()).hardware}`;
  console.log(setup);
  progress('Starting Postgres and Redis, and seeding');
  const postgres = { ...LOG_SETTINGS, max_connections: connectionsFor(options.pods) };
  const episodes = await Stack.use({ scale: options.scale, postgres }, (stack) =>
    playStages(stack, options),
  );

  const findings = judge(episodes, freshMsOf(options));
  const verdict = describeVerdict(findings);
  const align = COLUMNS.map((_, index) => (index < TEXT_COLUMNS ? 'l' : 'r'));
  const table = markdownTable([COLUMNS, ...episodes.map(rowOf)], { align });
  const chart = drawChart(episodes);
  console.log(`\n${table}\n`);
  if (findings.figures.length > 0) findings.print();
  const report = await writeReport({ setup, verdict, episodes, chart });
  console.log(`Report: ${pathToFileURL(report).href}`);
}

function describeLoad({ pods, rate, duration, scale, fresh }: DrillOptions): string {
  const each = fresh === undefined ? 'each event' : `each stage, with entries fresh for ${fresh} s`;
  return `${pods} pods took ${rate} requests a second, for ${duration} s of ${each}, on demo data at scale ${scale}.`;
}

async function playStages(stack: Stack, options: DrillOptions): Promise<Episode[]> {
  const events: KeyEvent[] = options.fresh === undefined ? ['DEL', 'expiry'] : ['natural expiries'];
  const log = await AggregateLog.open(stack.sql);
  const redis = stack.redisClient;
  const episodes: Episode[] = [];

  for (const [isShipped, stages] of groups(
    new Set(options.stages),
    (stage) => stage === 'shipped',
  )) {
    progress(`Starting ${options.pods} ${isShipped ? 'pods of the service' : 'unprotected pods'}`);
    const start = isShipped ? startShippedPods : startUnprotectedPods;
    const scene = {
      options,
      redis,
      log,
      pods: await start(stack, options.pods, freshMsOf(options)),
    };
    for (const stage of stages) {
      await warmUp(stage, scene);
      for (const event of events) {
        progress(`${STAGES[stage].title}: ${event}`);
        const episode = await play(stage, event, scene);
        warnIfLate(episode);
        episodes.push(episode);
      }
      // The service's warmer would refill an emptied Redis.
      if (stage === stages.at(-1)) await stack.stopPods();
      await redis.flushall();
    }
  }
  return episodes;
}

function warnIfLate({ samples }: Episode): void {
  const lateMs = Math.round(quantile(samples, 0.99, (sample) => sample.lateMs)!);
  if (lateMs > NOTABLE_LATENESS_MS) {
    progress(
      `  Short of CPU: 1% of the requests left ${lateMs} ms late or more, which adds to p99`,
    );
  }
}

function progress(step: string): void {
  console.error(`${process.uptime().toFixed(0).padStart(4)} s  ${step}`);
}

import { setTimeout as sleep } from 'node:timers/promises';
import { max, median, range, shuffler } from 'd3-array';
import ms from 'ms';
import { reservePort } from '#local-stack';
import { repeatAll } from '../harness/actors.js';
import { pick, type Random } from '../harness/pick.js';
import type { Pod } from '../harness/pod.js';
import { Roster } from '../harness/roster.js';
import { judgeHistory, WRONG_READS } from '../history/verdict.js';
import type { Findings } from '../figures/findings.js';
import { type Fleet, type Scenario, TRENDING_PATHS } from './fleet.js';
import { holding, type Outage, OUTAGES, POD_ROLE, STALLED_RANKINGS } from './outages.js';
import { MEMORY_CAP_MB } from './scenarios/floods.js';
import type { Fault } from './scenarios.js';
import { LISTINGS, Shoppers } from './shoppers.js';
import { type Upheaval, UPHEAVALS } from './upheavals.js';
import { hasFailed, rush } from './visitors.js';

const LONGEST_TRENDING_PAUSE_MS = 100;
/** An upheaval takes about this long, so none starts nearer to the end. */
const UPHEAVAL_MS = 30_000;
/** Few, since each forces a collection, which also holds resident memory down. */
const MEMORY_SAMPLES = 30;
const LEAST_SAMPLE_GAP_MS = 1000;
const MOST_GROWTH_PERCENT = 5;
const GROWTH = 'Growth of live memory, %';
const REPORT_HEAP = new URL('../../dist/faults/report-heap.js', import.meta.url);

export interface SoakOptions {
  readonly durationMs: number;
  readonly seed: number;
}

interface Megabytes {
  readonly resident: number;
  /** What outlives a full collection. Unlike resident memory, it grows only if more is kept. */
  readonly live: number;
}

/** One fault after another, under reads and writes. Each round has every fault once, in random order. */
export function soak(options: SoakOptions): Fault {
  const play: Scenario = async (fleet, findings) => {
    const heapPorts = await Promise.all(range(fleet.size.pods - 1).map(() => reservePort()));
    const own = heapPorts.map((port) => ({
      NODE_OPTIONS: `--expose-gc --import=${REPORT_HEAP.href}`,
      HEAP_PORT: String(port),
    }));
    await fleet.prepare({ freshMs: fleet.size.freshMs, own });
    await fleet.postgres.reset(false);
    await new Soak(fleet, options, heapPorts).run(findings);
  };
  const story = `Three pods go through random faults for ${ms(options.durationMs, { long: true })} (seed ${options.seed})`;
  return { story, shows: [WRONG_READS, GROWTH], play };
}

class Soak {
  private readonly roster: Roster;
  private readonly shoppers: Shoppers;
  private readonly counts = { faults: 0, trending: 0, trendingFailed: 0 };
  /** The names of those that have been played. */
  private readonly upheavals: string[] = [];
  private round: (() => Promise<void>)[] = [];
  /** The memory of the pods that are never killed, at each sampling. */
  private readonly memory: Megabytes[][] = [];
  private readonly endsAt: number;
  /** A write by a pod that has lost its rights is no passing trouble, so it rightly gets a 500. */
  private rightsLostUntil: number = 0;

  constructor(
    private readonly fleet: Fleet,
    private readonly options: SoakOptions,
    private readonly heapPorts: readonly number[],
  ) {
    this.endsAt = performance.now() + options.durationMs;
    this.roster = new Roster(fleet.stack, fleet.pods);
    this.shoppers = new Shoppers(fleet.stack, this.roster, (...failure) =>
      this.isExcused(...failure),
    );
  }

  async run(findings: Findings): Promise<void> {
    await repeatAll(
      [
        (random) => this.inflictNext(random),
        () => this.sampleMemory(),
        (random) => this.readTrending(random),
        ...(await this.shoppers.open(this.fleet.pods[0]!)),
      ],
      this.options.seed,
      () => performance.now() >= this.endsAt,
    );
    await this.fleet.untilWell();
    await this.judge(findings);
  }

  private async judge(findings: Findings): Promise<void> {
    const { counts, shoppers } = this;
    findings.atLeast('Faults', counts.faults, 1);
    for (const name of Object.keys(UPHEAVALS)) {
      findings.note(`Of those, ${name}`, this.upheavals.filter((each) => each === name).length);
    }
    judgeHistory(findings, shoppers, await this.roster.audit());
    findings.note('Requests refused in a fault, or sent to a dead pod', shoppers.counts.excused);
    findings.note('Trending reads', counts.trending);
    findings.exactly('Failed trending reads', counts.trendingFailed, 0);

    const growth = max(this.heapPorts, (_, pod) => this.growthPercent(pod)) ?? NaN;
    const peak = max(this.memory.flat(), ({ resident }) => resident) ?? NaN;
    findings.atMost(GROWTH, growth, MOST_GROWTH_PERCENT, 'timed');
    findings.atMost('Peak resident memory, MB', peak, MEMORY_CAP_MB, 'timed');
  }

  /** From the middle third of the run to the last. In the first, a process still compiles its code. */
  private growthPercent(pod: number): number {
    const live = this.memory.map((sample) => sample[pod]!.live);
    const third = Math.floor(live.length / 3);
    const [middle, last] = [median(live.slice(third, -third)), median(live.slice(-third))];
    return 100 * ((last ?? NaN) / (middle ?? NaN) - 1);
  }

  private async inflictNext(random: Random): Promise<void> {
    if (this.round.length === 0) {
      this.round = shuffler(random)([
        ...this.outages(random).map((outage) => () => this.inflict(outage, random)),
        ...Object.entries(UPHEAVALS).map((entry) => () => this.upheave(...entry)),
      ]);
    }
    await this.round.pop()!();
  }

  /** Its pods take their share of the traffic, beside those that stay for the whole run. */
  private async upheave(name: string, upheaval: Upheaval): Promise<void> {
    if (performance.now() + UPHEAVAL_MS > this.endsAt) return;
    const { stack, size } = this.fleet;
    await upheaval({ stack, roster: this.roster, holdMs: size.leadMs });
    this.upheavals.push(name);
    this.counts.faults++;
  }

  private async inflict(outage: Outage, random: Random): Promise<void> {
    const { outageMs } = this.fleet.size;
    await sleep(random() * outageMs);
    if (outage === OUTAGES['postgres-failing']) this.rightsLostUntil = Infinity;
    const cure = await this.fleet.inflict(outage);
    this.counts.faults++;
    await sleep(random() * outageMs);
    await cure();
    this.rightsLostUntil = Math.min(this.rightsLostUntil, performance.now());
  }

  /** Only the last pod is ever killed, so that a leak in the others has the whole run to show. */
  private outages(random: Random): Outage[] {
    const { pods } = this.fleet;
    const [paused, killed] = [pick(pods, random).program, pods.at(-1)!];
    const nothingToCure = async (): Promise<void> => undefined;
    return [
      ...Object.values(OUTAGES),
      STALLED_RANKINGS,
      holding(`SELECT FROM listings WHERE id = '${pick(LISTINGS, random)}' FOR UPDATE`),
      async ({ redisClient }) => redisClient.flushall().then(() => nothingToCure),
      // It comes back from this snapshot, with entries that have been invalidated since.
      async ({ redis, redisClient }) => redisClient.save().then(() => () => redis.restart()),
      async ({ sql }) => {
        await sql.query(
          'SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = $1',
          [POD_ROLE],
        );
        return nothingToCure;
      },
      async () => {
        paused.freeze();
        return async () => paused.thaw();
      },
      async () => this.roster.kill(killed).then(() => () => killed.program.start()),
    ];
  }

  private async sampleMemory(): Promise<void> {
    await sleep(Math.max(this.options.durationMs / MEMORY_SAMPLES, LEAST_SAMPLE_GAP_MS));
    const measure = async (port: number, pod: number): Promise<Megabytes> => {
      const { residentBytes } = await this.fleet.pods[pod]!.usage();
      const liveBytes = Number(await (await fetch(`http://127.0.0.1:${port}`)).text());
      return { resident: residentBytes / 1e6, live: liveBytes / 1e6 };
    };
    this.memory.push(await Promise.all(this.heapPorts.map(measure)));
  }

  private async readTrending(random: Random): Promise<void> {
    const { url } = pick(this.fleet.pods.slice(0, -1), random);
    const visits = await rush([url], TRENDING_PATHS);
    this.counts.trending += visits.length;
    this.counts.trendingFailed += visits.filter(hasFailed).length;
    await sleep(random() * LONGEST_TRENDING_PAUSE_MS);
  }

  private isExcused(error: NodeJS.ErrnoException, pod: Pod, sentAt: number): boolean {
    const foundItDead = pod === this.fleet.pods.at(-1) && error.code !== undefined;
    const refusal = sentAt < this.rightsLostUntil ? /answered 503|^PATCH .* 500/ : /answered 503/;
    return foundItDead || refusal.test(error.message);
  }
}

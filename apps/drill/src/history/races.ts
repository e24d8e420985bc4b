import { setTimeout as sleep } from 'node:timers/promises';
import { range } from 'd3-array';
import { TcpProxy, waitUntil } from '#local-stack';
import { Findings } from '../figures/findings.js';
import { type Actor, repeatAll } from '../harness/actors.js';
import { pick, type Random } from '../harness/pick.js';
import type { Pod } from '../harness/pod.js';
import { Roster } from '../harness/roster.js';
import { Stack } from '../harness/stack.js';
import { History } from './history.js';
import { checkRead, FIELDS, type Page, Shop, type Versions } from './shop.js';
import { judgeHistory, type Witnesses } from './verdict.js';

const PODS = 3;
const LISTINGS = ['a', 'b', 'c', 'd'];
const READERS = 24;
const LONGEST_WRITER_PAUSE_MS = 40;
/** Long enough for a whole write to go through another pod. */
const LONGEST_STALL_MS = 80;

export interface RaceOptions {
  readonly operations: number;
  readonly seed: number;
  /** What the readers ask for, if not `/listings/:id`. */
  readonly page?: Page;
}

/**
 * Writers and readers race on a few listings, through random pods. Each listing has two writers,
 * one for each field, so a write that undoes the other's shows as well.
 *
 * On loopback a load is over before a write can overtake it. So Postgres's replies to one pod at
 * a time are held back, which leaves that pod's loads carrying rows that have since changed.
 */
export function runRaces(options: RaceOptions): Promise<Findings> {
  return Stack.use({ scale: 0 }, async (stack) => {
    const proxies = await Promise.all(range(PODS).map(() => TcpProxy.start(stack.postgres)));
    try {
      const pods = await Promise.all(
        proxies.map(({ url }) => stack.startPod({ DATABASE_URL: url })),
      );
      const shop = new Shop(stack);
      await shop.open(pods[0]!, LISTINGS);
      if (options.page) await rankOnAll(shop, pods);
      const races = new Races(shop, pods, proxies, options);
      await races.run();
      const findings = new Findings();
      judgeHistory(findings, races, await new Roster(stack, pods).audit());
      return findings;
    } finally {
      await stack.stopPods();
      await Promise.all(proxies.map((proxy) => proxy.stop()));
    }
  });
}

async function rankOnAll(shop: Shop, pods: readonly Pod[]): Promise<void> {
  await shop.rank(pods[0]!, LISTINGS);
  for (const pod of pods) {
    await waitUntil(() => shop.readOn('/home', pod, 'a').catch(() => false), 'the ranking');
  }
}

class Races implements Witnesses {
  readonly history: History = new History();
  readonly failures: unknown[] = [];
  readonly counts = { reads: 0, writes: 0 };

  constructor(
    private readonly shop: Shop,
    private readonly pods: readonly Pod[],
    private readonly proxies: readonly TcpProxy[],
    private readonly options: RaceOptions,
  ) {}

  async run(): Promise<void> {
    const { counts, failures, options } = this;
    const actors: Actor[] = [
      ...LISTINGS.flatMap((id) =>
        FIELDS.map((field) => (random: Random) => this.write(id, field, random)),
      ),
      ...range(READERS).map(() => (random: Random) => this.read(random)),
      (random) => this.stall(random),
    ];
    await repeatAll(
      actors.map((act) => (random) => act(random).catch((error) => failures.push(error))),
      options.seed,
      () => counts.reads + counts.writes >= options.operations,
    );
  }

  private async write(id: string, field: keyof Versions, random: Random): Promise<void> {
    this.counts.writes++;
    const write = this.history.beginWrite(`${id}.${field}`);
    await this.shop.write(pick(this.pods, random), id, { [field]: write.version });
    write.acknowledge();
    await sleep(random() * LONGEST_WRITER_PAUSE_MS);
  }

  private async read(random: Random): Promise<void> {
    this.counts.reads++;
    const id = pick(LISTINGS, random);
    const [{ shop, options }, pod] = [this, pick(this.pods, random)];
    await checkRead(this.history, id, () =>
      options.page ? shop.readOn(options.page, pod, id) : shop.read(pod, id),
    );
  }

  private async stall(random: Random): Promise<void> {
    const proxy = pick(this.proxies, random);
    proxy.hold({ direction: 'replies' });
    await sleep(random() * LONGEST_STALL_MS);
    proxy.restore();
  }
}

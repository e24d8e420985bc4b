import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { waitUntil } from '#local-stack';
import type { Pod, Variables } from '../harness/pod.js';
import type { Stack } from '../harness/stack.js';
import type { Measurement, Sample, Series } from './findings.js';
import type { Peer } from './names.js';

export interface Options {
  readonly rounds: number;
  readonly seconds: number;
  readonly against: readonly Peer[];
  readonly profile?: string;
}

export interface Row {
  readonly title: string;
  /** Of the demo data. Each row has servers of its own, so it starts with an empty Redis. */
  readonly scale: number;
  measure(bench: Bench): Promise<Measurement>;
}

/** One contender's share of a round. */
export type Turn = (seconds: number) => Promise<Sample>;

/** The smallest demo with 10,000 listings. */
export const SMALL_SCALE = 0.1;

const SERVICE = '../../../catalog-api/dist/main.js';
const WARM_UP_SECONDS = 2;

/** What a row measures with. */
export class Bench {
  private profiles = 0;

  constructor(
    private readonly row: string,
    readonly stack: Stack,
    private readonly options: Options,
  ) {}

  /** Those of `peers` that the command line allows. */
  chosen<Name extends Peer>(peers: readonly Name[]): Name[] {
    return peers.filter((peer) => this.options.against.includes(peer));
  }

  /** Starts a script of `contenders`, which reads `setup` with `readSetup`. */
  startPeer(script: string, setup: object): Promise<Pod> {
    return this.stack.startPod(asVariables(setup), [pathOf(`contenders/${script}.js`)]);
  }

  /** Like `startPeer`, under the profiler if one was asked for. */
  startOurs(script: string, setup: object = {}): Promise<Pod> {
    const args = [...this.profilerFlags(), pathOf(`contenders/${script}.js`)];
    return this.stack.startPod(asVariables(setup), args);
  }

  /** Starts the service as shipped, and waits out the rebuilds that seeding has asked for. */
  async startService(): Promise<Pod> {
    const args = [...this.profilerFlags(), pathOf(SERVICE), 'serve'];
    const pod = await this.stack.startPod({}, args);
    await waitUntil(
      async () => (await this.stack.sql.query('SELECT FROM cache_outbox LIMIT 1')).rowCount === 0,
      'the outbox to empty',
    );
    await this.stack.client.call(pod, 'POST /admin/cache/trending/refresh', {});
    return pod;
  }

  /** Warms each contender up, then gives them turns. The order flips each round, to cancel drift. */
  async alternate(turns: Readonly<Record<string, Turn>>): Promise<Series> {
    const order = Object.entries(turns);
    const series: Series = Object.fromEntries(order.map(([name]) => [name, []]));
    for (const [, turn] of order) await turn(WARM_UP_SECONDS);
    for (let round = 0; round < this.options.rounds; round++) {
      for (const [name, turn] of order) series[name]!.push(await turn(this.options.seconds));
      order.reverse();
    }
    return series;
  }

  private profilerFlags(): string[] {
    if (this.options.profile === undefined) return [];
    return [
      '--cpu-prof',
      `--cpu-prof-dir=${resolve(this.options.profile)}`,
      `--cpu-prof-name=${this.row}-${++this.profiles}.cpuprofile`,
    ];
  }
}

function pathOf(relative: string): string {
  return fileURLToPath(new URL(relative, import.meta.url));
}

function asVariables(setup: object): Variables {
  return { SETUP: JSON.stringify(setup) };
}

import { z } from 'zod';
import type { Findings } from '../figures/findings.js';
import { parseOptions, seed } from '../harness/command-line.js';
import { type RaceOptions, runRaces } from './races.js';
import { runThrough } from './through-upheaval.js';

type Part = [story: string, play: (options: RaceOptions) => Promise<Findings>];

const PARTS: Record<string, Part> = {
  races: ["Postgres's replies are held back, so that writes overtake loads", runRaces],
  home: ['The same, reading `/home`', (options) => runRaces({ ...options, page: '/home' })],
  shelf: [
    'The same, reading a shelf',
    (options) => runRaces({ ...options, page: '/shelves/drill' }),
  ],
  sentinel: ['One pod misses a Sentinel failover', runThrough('sentinel-partition')],
  cluster: ['A Cluster primary is killed, and comes back', runThrough('cluster-failover')],
  move: ['Pods move to a new Redis one by one', runThrough('redis-move')],
  restart: ['Postgres restarts, and then crashes', runThrough('postgres-restart')],
  'cut-off': ['One pod is silently cut off from Postgres', runThrough('pod-cut-off')],
  standby: ['One pod is led to a standby', runThrough('standby')],
  terminated: ['Connections are terminated every 20 ms', runThrough('connections-terminated')],
  swap: ['Old data is swapped into Redis', runThrough('old-data-swapped-in')],
};
const names = Object.keys(PARTS);

const commandLine = z.object({
  parts: z.array(z.enum(names)),
  operations: z.coerce.number().int().min(100).max(10_000_000),
  seed,
});

/** Reports each part as it ends. */
export async function run(input: unknown): Promise<void> {
  const { parts, ...options } = parseOptions(commandLine, input);
  for (const name of parts.length > 0 ? parts : names) {
    const [story, play] = PARTS[name]!;
    console.log(`### ${name}: ${story} (seed ${options.seed})\n`);
    const findings = await play(options);
    findings.print();
  }
}

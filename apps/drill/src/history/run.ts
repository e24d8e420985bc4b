import Table from 'cli-table3';
import { z } from 'zod';
import { type Findings, PODS } from './part.js';
import { runRaces } from './races.js';
import { runThrough } from './through-upheaval.js';

const partName = z.enum(['races', 'home', 'sentinel', 'cluster', 'move', 'restart']);
const wholeNumber = z.coerce.number().int();
const commandLine = z.object({
  parts: z.array(partName),
  operations: wholeNumber.min(100).max(10_000_000),
  seed: wholeNumber.min(1).max(2 ** 31 - 1),
});

type Options = z.infer<typeof commandLine>;
type Part = [title: string, play: (options: Options) => Promise<Findings>];

const PARTS: Record<z.infer<typeof partName>, Part> = {
  races: ['Writers and readers racing', runRaces],
  home: ['The same races on /home', (options) => runRaces({ ...options, onHomePage: true })],
  sentinel: ['A Sentinel partition', (options) => runThrough('sentinel-partition', options)],
  cluster: ['A Cluster failover', (options) => runThrough('cluster-failover', options)],
  move: ['A rolling move to a new Redis', (options) => runThrough('redis-move', options)],
  restart: ['A Postgres restart', (options) => runThrough('postgres-restart', options)],
};

/** Prints each part as it ends, and sets the exit code to 1 if the service broke a promise. */
export async function run(input: unknown): Promise<void> {
  const { data: options, error } = commandLine.safeParse(input);
  if (error) throw new Error(z.prettifyError(error));

  for (const name of options.parts.length > 0 ? options.parts : partName.options) {
    const [title, play] = PARTS[name];
    console.log(`${title}, on ${PODS} pods`);
    const { figures, breaches } = await play(options);
    const table = new Table({ colAligns: ['left', 'right'], style: { border: [], compact: true } });
    table.push(...Object.entries(figures));
    console.log(table.toString());
    console.log(breaches.map((breach) => `FAIL: ${breach}`).join('\n') || 'PASS');
    if (breaches.length > 0) process.exitCode = 1;
  }
}

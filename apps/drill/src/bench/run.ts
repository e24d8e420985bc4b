import { z } from 'zod';
import { ensureInstalled } from '#local-stack';
import { isMissed } from '../figures/figure.js';
import { readSetting } from '../figures/setting.js';
import { parseOptions } from '../harness/command-line.js';
import { Stack } from '../harness/stack.js';
import { Bench, type Row } from './bench.js';
import { PEERS } from './names.js';
import { describeMeasurement } from './report.js';
import { HOME_ROWS } from './rows/home.js';
import { HTTP_ROWS } from './rows/http.js';
import { LIBRARY_ROWS } from './rows/library.js';
import { WRK } from './wrk.js';

const ROWS: Record<string, Row> = { ...HTTP_ROWS, ...HOME_ROWS, ...LIBRARY_ROWS };
const NAMES = Object.keys(ROWS);

const count = z.coerce.number().int().positive();
const commandLine = z.object({
  rows: z.array(z.enum(NAMES)),
  rounds: count,
  seconds: count,
  against: z.array(z.enum(PEERS)).default([...PEERS]),
  profile: z.string().optional(),
});

/** Reports each row as it ends. A wrong answer from any contender ends the run; a missed target does not. */
export async function run(input: unknown): Promise<void> {
  const { rows: chosen, ...options } = parseOptions(commandLine, input);
  await ensureInstalled([WRK]);
  const rounds = `Benchmark rounds: ${options.rounds}, of ${options.seconds} s each.`;
  const { hardware, versions } = await readSetting();
  console.log(`${hardware}\n${versions}\n${rounds}\n`);

  const missed: string[] = [];
  for (const name of chosen.length > 0 ? chosen : NAMES) {
    const row = ROWS[name]!;
    const measurement = await Stack.use({ scale: row.scale }, (stack) =>
      row.measure(new Bench(name, stack, options)),
    );
    console.log(`### ${name}: ${row.title}\n\n${describeMeasurement(measurement)}`);
    if (measurement.ratios.some(isMissed)) missed.push(name);
  }
  console.log(`Rows that miss a target: ${missed.join(', ') || 'none'}.`);
}

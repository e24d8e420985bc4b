import { z } from 'zod';
import { ensureInstalled } from '#local-stack';
import { isMissed } from '../figures/figure.js';
import { Page } from '../figures/page.js';
import { readSetting } from '../figures/setting.js';
import { parseOptions } from '../harness/command-line.js';
import { Stack } from '../harness/stack.js';
import { Bench, type Row } from './bench.js';
import { PEERS } from './names.js';
import { describeMeasurement, type Layout, LIST, RACE } from './report.js';
import { CALL_ROWS } from './rows/calls.js';
import { DATABASE_ROWS } from './rows/database.js';
import { HOME_ROWS } from './rows/home.js';
import { HTTP_ROWS } from './rows/http.js';
import { LIBRARY_ROWS } from './rows/library.js';
import { large, start, zipf } from './rows/pod.js';
import { routes } from './rows/routes.js';
import { WRK } from './wrk.js';

/** The rows, by the part of the page of figures that shows them. */
const TABLES: readonly { part: string; layout: Layout; rows: Record<string, Row> }[] = [
  { part: 'routes', layout: RACE, rows: { ...HTTP_ROWS, ...HOME_ROWS, zipf } },
  { part: 'library', layout: RACE, rows: LIBRARY_ROWS },
  { part: 'calls', layout: LIST, rows: { ...CALL_ROWS, large } },
  { part: 'service', layout: LIST, rows: { ...DATABASE_ROWS, start, routes } },
];
const NAMES = TABLES.flatMap(({ rows }) => Object.keys(rows));

const count = z.coerce.number().int().positive();
const commandLine = z.object({
  rows: z.array(z.enum(NAMES)),
  rounds: count,
  seconds: count,
  against: z.array(z.enum(PEERS)).default([...PEERS]),
  profile: z.string().optional(),
  write: z.boolean().optional(),
});

/** Reports each row as it ends. A wrong answer from any contender ends the run; a missed target does not. */
export async function run(input: unknown): Promise<void> {
  const { rows: chosen, write, ...options } = parseOptions(commandLine, input);
  await ensureInstalled([WRK]);
  const page = write ? await Page.open() : undefined;
  const rounds = `Benchmark rounds: ${options.rounds}, of ${options.seconds} s each.`;
  const { hardware, versions } = await readSetting();
  console.log(`${hardware}\n${versions}\n${rounds}\n`);

  const missed: string[] = [];
  for (const name of chosen.length > 0 ? chosen : NAMES) {
    const { part, layout, rows } = TABLES.find((table) => name in table.rows)!;
    const row = rows[name]!;
    const measurement = await Stack.use({ scale: row.scale }, (stack) =>
      row.measure(new Bench(name, stack, options)),
    );
    console.log(`### ${name}: ${row.title}\n\n${describeMeasurement(measurement)}`);
    if (measurement.ratios.some(isMissed)) missed.push(name);

    const table = { part, columns: layout.columns, names: Object.keys(rows) };
    await page?.replaceLines(table, name, layout.lines(row.title, measurement));
    await page?.replace('rounds', rounds);
  }
  console.log(`Rows that miss a target: ${missed.join(', ') || 'none'}.`);
}

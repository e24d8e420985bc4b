import { z } from 'zod';
import { ensureInstalled } from '#local-stack';
import { Stack } from '../harness/stack.js';
import { Bench, type Row } from './bench.js';
import { PEERS } from './names.js';
import { describeFindings, describeSetting, isMissed } from './report.js';
import { DATABASE_ROWS } from './rows/database.js';
import { HOME_ROWS } from './rows/home.js';
import { HTTP_ROWS } from './rows/http.js';
import { LIBRARY_ROWS } from './rows/library.js';
import { POD_ROWS } from './rows/pod.js';
import { OTHER_ROWS } from './rows/others.js';
import { WRK } from './wrk.js';

const ROWS: Record<string, Row> = {
  ...HTTP_ROWS,
  ...HOME_ROWS,
  ...POD_ROWS,
  ...LIBRARY_ROWS,
  ...DATABASE_ROWS,
  ...OTHER_ROWS,
};

const count = z.coerce.number().int().positive();
const commandLine = z.object({
  rows: z.array(z.enum(Object.keys(ROWS))),
  rounds: count,
  seconds: count,
  against: z.array(z.enum(PEERS)).default([...PEERS]),
  profile: z.string().optional(),
});

/** Prints each row as it ends. A wrong answer from any contender ends the run; a missed target does not. */
export async function run(input: unknown): Promise<void> {
  const parsed = commandLine.safeParse(input);
  if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
  const { rows, ...options } = parsed.data;
  await ensureInstalled([WRK]);

  const missed: string[] = [];
  for (const [index, name] of (rows.length > 0 ? rows : Object.keys(ROWS)).entries()) {
    const row = ROWS[name]!;
    await Stack.use({ scale: row.scale }, async (stack) => {
      if (index === 0) console.log(await describeSetting(stack, options));
      const findings = await row.measure(new Bench(name, stack, options));
      console.log(describeFindings(name, row, findings));
      if (findings.ratios.some(isMissed)) missed.push(name);
    });
  }
  console.log(`Rows that miss a target: ${missed.join(', ') || 'none'}.`);
}

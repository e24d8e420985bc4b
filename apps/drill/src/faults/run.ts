import ms from 'ms';
import { z } from 'zod';
import { Page, type Table } from '../figures/page.js';
import { SUMMARY_COLUMNS, summaryLine } from '../figures/summary.js';
import { parseOptions, seed } from '../harness/command-line.js';
import { Fleet } from './fleet.js';
import { type Fault, SCENARIOS } from './scenarios.js';
import { FULL, type Size, SMALL } from './sizes.js';
import { soak } from './soak.js';

const SOAK_SIZE: Size = { ...FULL, pods: 3, scale: SMALL.scale, outageMs: 6000 };
const DURATION_RANGE = 'must be from 10s to 24h, with its unit';

const TABLE: Table = {
  part: 'faults',
  columns: SUMMARY_COLUMNS,
  names: [...Object.keys(SCENARIOS), 'soak'],
};

const soakFlags = z.object({
  duration: z
    .string()
    .min(1, DURATION_RANGE)
    .transform((text) => ms(text as ms.StringValue))
    .pipe(z.number(DURATION_RANGE).min(ms('10s'), DURATION_RANGE).max(ms('24h'), DURATION_RANGE)),
  seed,
  write: z.boolean().default(false),
});

export async function runFaults(names: readonly string[], write: boolean): Promise<void> {
  const all = Object.keys(SCENARIOS);
  const means = (name: string, scenario: string): boolean => `${scenario}-`.startsWith(`${name}-`);
  const unknown = names.find((name) => !all.some((scenario) => means(name, scenario)));
  if (unknown !== undefined)
    throw new Error(`There is no scenario "${unknown}". Choose from: ${all.join(', ')}`);

  const chosen = Object.entries(SCENARIOS).filter(
    ([scenario]) => names.length === 0 || names.some((name) => means(name, scenario)),
  );
  await play(FULL, chosen, write);
}

export async function runSoak(flags: unknown): Promise<void> {
  const { duration: durationMs, seed, write } = parseOptions(soakFlags, flags);
  await play(SOAK_SIZE, [['soak', soak({ durationMs, seed })]], write);
}

/** Reports each scenario as it ends. */
async function play(size: Size, faults: readonly [string, Fault][], write: boolean): Promise<void> {
  const page = write ? await Page.open() : undefined;
  console.log('Starting Postgres and Redis, with demo data\n');
  const fleet = await Fleet.start(size);
  try {
    for (const [name, fault] of faults) {
      console.log(`### ${name}: ${fault.story}\n`);
      const findings = await fleet.play(fault.play);
      findings.print();
      await page?.replaceLines(TABLE, name, [summaryLine(fault, findings)]);
    }
  } finally {
    await fleet.stop();
  }
}

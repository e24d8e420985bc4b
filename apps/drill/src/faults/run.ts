import { markdownTable } from 'markdown-table';
import ms from 'ms';
import { z } from 'zod';
import { formatNumber } from '../figures/figure.js';
import { parseOptions, seed } from '../harness/command-line.js';
import { Fleet } from './fleet.js';
import { type Fault, SCENARIOS } from './scenarios.js';
import { FULL, type Size, SMALL } from './sizes.js';
import { soak } from './soak.js';

const SOAK_SIZE: Size = { ...FULL, pods: 3, scale: SMALL.scale, outageMs: 6000 };
const DURATION_RANGE = 'must be from 10s to 24h, with its unit';

const soakFlags = z.object({
  duration: z
    .string()
    .min(1, DURATION_RANGE)
    .transform((text) => ms(text as ms.StringValue))
    .pipe(z.number(DURATION_RANGE).min(ms('10s'), DURATION_RANGE).max(ms('24h'), DURATION_RANGE)),
  seed,
});

export async function runFaults(names: readonly string[]): Promise<void> {
  const all = Object.keys(SCENARIOS);
  const means = (name: string, scenario: string): boolean => `${scenario}-`.startsWith(`${name}-`);
  const unknown = names.find((name) => !all.some((scenario) => means(name, scenario)));
  if (unknown !== undefined)
    throw new Error(`There is no scenario "${unknown}". Choose from: ${all.join(', ')}`);

  const chosen = Object.entries(SCENARIOS).filter(
    ([scenario]) => names.length === 0 || names.some((name) => means(name, scenario)),
  );
  await play(FULL, chosen);
}

export async function runSoak(flags: unknown): Promise<void> {
  const { duration: durationMs, seed } = parseOptions(soakFlags, flags);
  await play(SOAK_SIZE, [['soak', soak({ durationMs, seed })]]);
}

/** Reports each scenario as it ends, and then all in a line each. */
async function play(size: Size, faults: readonly [string, Fault][]): Promise<void> {
  console.log('Starting Postgres and Redis, with demo data\n');
  const fleet = await Fleet.start(size);
  const summary = [['Scenario', 'Promises', 'Result']];
  try {
    for (const [name, fault] of faults) {
      console.log(`### ${name}: ${fault.story}\n`);
      const findings = await fleet.play(fault.play);
      findings.print();
      const shown = findings.figures.filter(({ label }) => fault.shows.includes(label));
      const results = shown.map(({ label, value }) => `${label}: ${formatNumber(value)}`);
      summary.push([name, findings.broken().length > 0 ? 'Broken' : 'Held', results.join('. ')]);
    }
  } finally {
    await fleet.stop();
  }
  console.log(markdownTable(summary));
}

import { Command, InvalidArgumentError, Option } from 'commander';
import ms from 'ms';
import { z } from 'zod';
import { type DrillOptions, STAGES } from './stages.js';

function parsedBy(schema: z.ZodType<number>, expected: string): (text: string) => number {
  return (text) => {
    const { data } = schema.safeParse(text);
    if (data === undefined) throw new InvalidArgumentError(`Expected ${expected}.`);
    return data;
  };
}

const count = (max: number): ((text: string) => number) =>
  parsedBy(z.coerce.number().int().min(1).max(max), `a whole number from 1 to ${max}`);

/** The longest keeps a stage within the ten minutes for which its entries are fresh. */
const seconds = parsedBy(
  z
    .string()
    .min(1)
    .transform((text) => Number(text) || ms(text as ms.StringValue) / 1000)
    .pipe(z.number().min(3).max(120)),
  'from 3 to 120 seconds, such as 10, 10s or 2m',
);

const scale = parsedBy(z.coerce.number().min(0.05).max(10), 'a number from 0.05 to 10');
const stages = Object.keys(STAGES);

export const incidentCommand: Command = new Command('incident')
  .description('Reproduce the stampede, then add one defence at a time (the default command).')
  .option('--pods <count>', 'processes that serve', count(64), 12)
  .option('--rate <count>', 'requests a second, over all pods', count(10_000), 600)
  .option('--duration <seconds>', 'traffic for each event', seconds, 6)
  .option('--fresh <seconds>', 'cause no events: let entries expire after this long', seconds)
  .option('--scale <factor>', 'size of the demo data', scale, 1)
  .addOption(
    new Option('--stages <names...>', 'what to run').choices(stages).default(stages, 'all'),
  )
  .action(async (options: DrillOptions, command: Command) => {
    if (options.fresh !== undefined && options.duration < 2 * options.fresh) {
      command.error('error: to see entries expire, --duration must be at least twice --fresh');
    }
    const { runIncident } = await import('./incident.js');
    await runIncident(options);
  });

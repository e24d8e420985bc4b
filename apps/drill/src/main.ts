import { Command } from 'commander';
import { incidentCommand } from './incident/command.js';

// Each command is imported when it runs, so that none pays for the modules of another.
const program = new Command('drill')
  .description('Drills and benchmarks, on private servers that they start and stop themselves.')
  .showHelpAfterError('Run with --help for usage.');

program.addCommand(incidentCommand.copyInheritedSettings(program), { isDefault: true });

program
  .command('history')
  .description(
    'check that three pods never serve an outdated listing, even as their servers change',
  )
  .argument('[parts...]', 'short names of the parts to run, such as races (default: all)')
  .option('--operations <N>', 'reads and writes in the races', '100000')
  .option('--seed <N>', 'decides the choices of the writers, the readers and the stalls', '1')
  .action(async (parts: string[], flags: object) =>
    (await import('./history/run.js')).run({ ...flags, parts }),
  );

program
  .command('faults')
  .description('break Redis, Postgres, pods and clocks under traffic, and check what is promised')
  .argument('[names...]', 'scenarios, or their first word, such as redis (default: all)')
  .action(async (names: string[]) => (await import('./faults/run.js')).runFaults(names));

program
  .command('soak')
  .description('inflict random faults, and check for outdated prices and growing memory')
  .option('--duration <time>', 'how long, such as 90s or 10m', '10m')
  .option('--seed <N>', 'decides the faults, their order and their lengths', '1')
  .action(async (flags: object) => (await import('./faults/run.js')).runSoak(flags));

program
  .command('bench')
  .description('time the service and its cache beside other caches, and print Markdown tables')
  .argument('[rows...]', 'short names of the rows to run, such as hot (default: all)')
  .option('--rounds <N>', 'turns that each contender takes', '5')
  .option('--seconds <N>', 'length of a turn', '1')
  .option('--against <peers...>', 'the peers to run, such as bentocache (default: all)')
  .option('--profile <dir>', 'have our contender write a V8 .cpuprofile there')
  .action(async (rows: string[], flags: object) =>
    (await import('./bench/run.js')).run({ ...flags, rows }),
  );

try {
  await program.parseAsync();
} catch (error) {
  console.error(`drill: ${error instanceof Error ? error.message : String(error)}`);
  process.exit(1);
}

#!/usr/bin/env node
import { Argument, Command, InvalidArgumentError, Option } from 'commander';
import { type ImportOptions, TABLE_NAMES, type TableName } from './import/options.js';
import { VERSION } from './version.js';

// Each command is imported when it runs, so that none pays for the modules of another.
const program = new Command('catalog')
  .description('The marketplace catalog service. Settings come from the environment and .env.')
  .version(VERSION)
  .showHelpAfterError('Run with --help for usage.');

program
  .command('serve')
  .description('serve the API and its metrics (needs DATABASE_URL and REDIS_URL)')
  .action(async () => (await import('./commands/serve.js')).run());

program
  .command('migrate')
  .description('bring the schema up to date; safe from several pods at once (needs DATABASE_URL)')
  .action(async () => (await import('./commands/migrate.js')).run());

program
  .command('seed')
  .description('write demo data, unless the database holds other data (needs DATABASE_URL)')
  .option('--scale <N>', 'size of the data: 1 is about a million sales, 0.1 a tenth', positive, 1)
  .action(async ({ scale }: { scale: number }) => (await import('./commands/seed.js')).run(scale));

program
  .command('import')
  .description('load a CSV file into a table, all or nothing (needs DATABASE_URL)')
  .addArgument(new Argument('<table>', 'import them in this order').choices(TABLE_NAMES))
  .argument('<file>', 'a CSV file with a header, gzipped or not, or - for standard input')
  .option('--dry-run', 'check the file and change nothing')
  .option('--update', "change only the file's columns, in records that exist")
  .option('--rejects <file>', 'import the good rows, and write the others to this new file')
  .option('--as-of <time>', 'when the export was made, so that it overwrites no newer listing')
  .option('--archive-missing', 'archive the listings that the file lacks')
  .option('--force', 'let --archive-missing archive over half of the listings')
  .option(
    '--map <field=Column>',
    'take a field, or attributes.x, from that column; A+B joins two, and none ignores it',
    repeatable,
  )
  .option('--default <field=value>', 'for a missing column or an empty cell', repeatable)
  .option('--translate <field=from:to,...>', 'replace values, as in stock=negative:0', repeatable)
  .option(
    '--inherit <Key=A,B>',
    'fill empty cells from the row above, if it has the same Key',
    repeatable,
  )
  .option('--only <Column=a,b>', 'keep only the rows with one of these values', repeatable)
  .option('--except <Column=a,b>', 'drop the rows with one of these values', repeatable)
  .addOption(choice('--date-order <order>', 'of dates that end with the year', 'dmy', 'mdy'))
  .addOption(choice('--repeated-hour <which>', 'when the clocks go back', 'first', 'second'))
  .addOption(choice('--decimal <mark>', 'for numbers such as 1,234', 'point', 'comma'))
  .addOption(choice('--backslashes <meaning>', 'in a tab-separated file', 'escape', 'text'))
  .option('--timezone <zone>', 'the zone of times without an offset, such as Europe/Paris or UTC')
  .option('--encoding <name>', 'that of a file that is not UTF-8, such as windows-1252')
  .addHelpText(
    'after',
    `
Columns, in any order, case or style:
  categories  slug, name, [trending], [attributes]
  sellers     id, name, [bio]
  listings    id, seller_id, category, title, price or price_cents, stock, [status], [attributes],
              [trending], [product_id], [updated_at]
  sales       id, listing_id, quantity, sold_at, [buyer_id]
  reviews     id, listing_id, rating, reviewed_at`,
  )
  .action(async (table: TableName, file: string, options: ImportOptions) =>
    (await import('./commands/import.js')).run(table, file, options),
  );

try {
  await program.parseAsync();
} catch (error) {
  console.error(`catalog: ${error instanceof Error ? error.message : String(error)}`);
  process.exit(1);
}

function repeatable(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function choice(flags: string, description: string, ...values: string[]): Option {
  return new Option(flags, description).choices(values);
}

function positive(text: string): number {
  const value = Number(text);
  if (Number.isFinite(value) && value > 0) return value;
  throw new InvalidArgumentError('It must be a positive number, such as 0.1 or 2.');
}

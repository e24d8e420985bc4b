import { open } from 'node:fs/promises';
import { constants } from 'node:os';
import type { Readable } from 'node:stream';
import { Database } from '../database/database.js';
import { assertMigrated } from '../database/migrations.js';
import { quoteAll } from '../import/faults.js';
import { importCsv, type Observer, type Summary } from '../import/import.js';
import type { ImportOptions, TableName } from '../import/options.js';
import { readEnvironment } from '../settings/environment.js';
import { readDatabaseUrl } from '../settings/settings.js';

const PROGRESS_EVERY_MS = 2000;

export async function run(table: TableName, file: string, options: ImportOptions): Promise<void> {
  const startedAt = performance.now();
  const database = new Database({ url: readDatabaseUrl(readEnvironment()), poolMax: 1 });
  const input = await openInput(file);
  try {
    const observer = terminalObserver();
    await assertMigrated(database);
    const summary = await importCsv(database, table, input, options, observer);
    const seconds = ((performance.now() - startedAt) / 1000).toFixed(1);
    const verdict = summary.rejected === 0 ? ' and found no fault' : '';
    console.log(
      options.dryRun
        ? `Checked ${rows(summary.rows + summary.rejected)} for ${table}${verdict}. Nothing was changed.`
        : `Imported ${rows(summary.rows)} into ${table} in ${seconds} s.`,
    );
    console.log(details(summary, options));
  } finally {
    input.destroy();
    await database.close();
  }
}

async function openInput(file: string): Promise<Readable> {
  if (file === '-') return process.stdin;
  const handle = await open(file);
  if ((await handle.stat()).isDirectory()) throw new Error(`${file} is a folder, not a CSV file.`);
  return handle.createReadStream();
}

function details(summary: Summary, { rejects, dryRun, archiveMissing }: ImportOptions): string {
  const counts = (['new', 'changed', 'unchanged'] as const).map(
    (kind) => `${summary[kind].toLocaleString('en-US')} ${kind}`,
  );
  const lines = [`Records: ${counts.join(', ')}.`];
  if (summary.skipped > 0)
    lines.push(`Skipped ${rows(summary.skipped)} older than the stored listing.`);
  if (archiveMissing) {
    const { count, firstIds } = summary.missing;
    const ids =
      count > 0 ? `: ${quoteAll(firstIds)}${count > firstIds.length ? ' and more' : ''}` : '';
    lines.push(
      `${dryRun ? 'Would archive' : 'Archived'} ${count.toLocaleString('en-US')} missing${ids}.`,
    );
  }
  if (summary.dropped > 0) lines.push(`Dropped ${rows(summary.dropped)} by --only or --except.`);
  if (summary.rejected > 0) lines.push(`Rejected ${rows(summary.rejected)}: see ${rejects}`);
  return lines.join('\n');
}

/** Reports on standard error. A signal ends the import, unless its commit is already on the way. */
function terminalObserver(): Observer {
  let isCommitting = false;
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    process.once(signal, () => {
      if (isCommitting) return console.error('Too late to stop: the import is being committed.');
      // Postgres rolls back the transaction of a connection that closes.
      console.error('Stopped. Nothing was changed.');
      process.exit(128 + constants.signals[signal]);
    });
  }

  let reportedAt = performance.now();
  return {
    note: console.error,
    progress(step, count) {
      if (performance.now() - reportedAt < PROGRESS_EVERY_MS) return;
      reportedAt = performance.now();
      console.error(`  ${rows(count)} ${step}`);
    },
    committing: () => (isCommitting = true),
  };
}

function rows(count: number): string {
  return `${count.toLocaleString('en-US')} ${count === 1 ? 'row' : 'rows'}`;
}

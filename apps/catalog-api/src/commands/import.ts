import { open } from 'node:fs/promises';
import { constants } from 'node:os';
import type { Readable } from 'node:stream';
import { Database } from '../database/database.js';
import { assertMigrated } from '../database/migrations.js';
import { importCsv, type Observer } from '../import/import.js';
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
    const count = await importCsv(database, table, input, options, observer);
    const seconds = ((performance.now() - startedAt) / 1000).toFixed(1);
    console.log(
      options.dryRun
        ? `Checked ${rows(count)} for ${table} and found no fault. Nothing was changed.`
        : `Imported ${rows(count)} into ${table} in ${seconds} s.`,
    );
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

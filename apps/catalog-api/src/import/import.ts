import type { Database } from '../database/database.js';
import { refreshRankings } from '../outbox/refresh-rankings.js';
import { assertFewAreMissing, assertIsNoExcerpt } from './archiving.js';
import { withAttributeFields } from './attribute-fields.js';
import { type Checked, RowChecker } from './check.js';
import { BadFileError, type Fault, MAX_FAULTS, quoteAll } from './faults.js';
import { unpack } from './gzip.js';
import { findHeader } from './header.js';
import { Mapping } from './mapping.js';
import type { ImportOptions, TableName } from './options.js';
import { assertNothingToLose, writeRejects } from './rejects.js';
import { readRows } from './rows.js';
import { type Changes, StagingRepository } from './staging.repository.js';
import { statusAdvice } from './suggestions.js';
import { TARGETS } from './targets.js';
import { decode, startingWith } from './text.js';
import { write } from './write.js';

/** For each statement, and for each pause in the input. The import as a whole has no deadline. */
const DEADLINE = { timeoutMs: 60 * 60_000 };

export interface Observer {
  note(message: string): void;
  /** How many rows have been through that step so far. */
  progress(step: 'read' | 'written', rows: number): void;
  /** Until this is called, ending the process changes nothing. */
  committing(): void;
}

export interface Summary extends Changes {
  /** The new, changed, unchanged and skipped together. */
  rows: number;
  dropped: number;
  rejected: number;
}

/**
 * Loads a CSV file into a table in one transaction. It checks the whole file before it writes, so
 * neither a slow file nor a bad one holds up other writers.
 */
export async function importCsv(
  database: Database,
  table: TableName,
  bytes: AsyncIterable<Uint8Array>,
  options: ImportOptions,
  observer: Observer,
): Promise<Summary> {
  if (options.rejects !== undefined) assertNothingToLose(options.rejects);
  const mapping = new Mapping(TARGETS[table], options);
  const text = decode(unpack(bytes), options.encoding);
  const head = (await text.next()).value ?? '';
  const header = findHeader(head, mapping);
  if (options.archiveMissing) assertIsNoExcerpt(header);
  const checker = new RowChecker(header, mapping);
  const { filter, reader, ignoredColumns: ignored } = checker;
  const rows = readRows(startingWith(head.slice(header.offset), text), header);

  if (header.line > 1) observer.note(`Starting at the header on line ${header.line}.`);
  if (ignored.length > 0) observer.note(`Ignoring the columns ${quoteAll(ignored)}.`);
  const advice = statusAdvice(ignored, header, mapping);
  if (advice) observer.note(advice);

  return database.transaction(async (tx) => {
    // These statements are just large enough for Postgres to compile each anew, which never pays.
    await tx.query('SET LOCAL jit = off');
    const staging = new StagingRepository(tx, mapping, header);
    await staging.create();
    const checked = withAttributeFields(checker.checkAll(rows), mapping, tx);
    const faults = await stage(checked, staging, options, observer);

    let rejected = 0;
    if (options.rejects === undefined) {
      faults.push(...(await staging.faults()));
      const wayIn = `To import the good rows and set the others aside, add --rejects ${table}-rejects.csv`;
      if (faults.length > 0) throw new BadFileError(faults, wayIn);
    } else {
      rejected = await staging.setAside();
      if (rejected > 0) await writeRejects(options.rejects, header, staging.refused());
    }
    for (const note of filter.notes()) observer.note(note);
    const { reranks, ...changes } = await staging.changes(reader.asOf);
    const count = changes.new + changes.changed + changes.unchanged + changes.skipped;
    if (options.archiveMissing) assertFewAreMissing(count, changes.missing, options);
    const summary = { ...changes, rows: count, dropped: filter.dropped, rejected };
    if (options.dryRun) return summary;

    let written = 0;
    await overlap(staging.writes(), async (batch) => {
      const overtaken = await write(tx, batch, mapping, header, reader.asOf);
      summary.changed -= overtaken.rows;
      summary.skipped += overtaken.rows;
      summary.missing.count -= overtaken.missing;
      observer.progress('written', (written += batch.length));
    });
    // What is rebuilt at once must not be planned for the table as it was.
    if (changes.new > 0 || reranks) await tx.query(`ANALYZE (SKIP_LOCKED) ${table}`);
    if (reranks) await refreshRankings(tx);
    observer.committing();
    return summary;
  }, DEADLINE);
}

/**
 * Stages the file, and resolves to the first faults of rows, unless those go to the rejects. A
 * fault that is not one row's, such as a cut-off archive, is thrown in either case.
 */
async function stage(
  batches: AsyncIterable<Checked>,
  staging: StagingRepository,
  { rejects }: ImportOptions,
  observer: Observer,
): Promise<Fault[]> {
  const faults: Fault[] = [];
  async function* untilEnoughFaults(): AsyncGenerator<Checked> {
    for await (const batch of batches) {
      const refused = rejects === undefined ? batch.refused.slice(0, MAX_FAULTS) : [];
      faults.push(...refused.flatMap((row) => row.faults));
      yield batch;
      if (faults.length >= MAX_FAULTS) return;
    }
  }
  let read = 0;
  try {
    await overlap(untilEnoughFaults(), async (batch) => {
      await staging.add(batch);
      observer.progress('read', (read += batch.accepted.length + batch.refused.length));
    });
  } catch (error) {
    throw error instanceof BadFileError
      ? new BadFileError([...faults, ...error.faults], error.wayIn)
      : error;
  }
  return faults;
}

/** Sends each batch while the next is made. No send is still running when it rejects. */
async function overlap<Batch>(
  batches: AsyncGenerator<Batch>,
  send: (batch: Batch) => Promise<void>,
): Promise<void> {
  for (let next = await batches.next(); !next.done;) {
    const sending = send(next.value);
    [next] = await Promise.all([batches.next(), sending]).finally(() => sending);
  }
}

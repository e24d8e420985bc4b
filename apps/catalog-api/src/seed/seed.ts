import type { Database, Queryable } from '../database/database.js';
import { refreshRankings } from '../outbox/refresh-rankings.js';
import { DemoActivity } from './demo-activity.js';
import { demoCategories, demoListingIds, demoListings, demoSellers } from './demo-catalog.js';
import { DemoRepository, type Table, vacuum } from './demo.repository.js';

const MAX_SCALE = 10;

/** Two of the longest ranking window, so that it has a previous one to be compared with. */
const DAYS_BEHIND = 60;
/** Rows count once their time has come, so a demo that is left running keeps selling this long. */
const DAYS_AHEAD = 7;
/** Long enough to wait for another run at the largest scale. */
const DEADLINE = { timeoutMs: 30 * 60_000 };
const BATCH_ROWS = 10_000;
const ROWS_PER_PROGRESS_LINE = 100_000;

export interface SeedOptions {
  /** 1 is 100,000 listings, 1,000,000 sales and 200,000 reviews. A demo keeps its first scale. */
  scale: number;
  log: (line: string) => void;
}

type Log = SeedOptions['log'];

/**
 * Fills an empty database with a demo marketplace, or brings the demo in it up to the present.
 * Any other database is left untouched. A run is all or nothing, and runs take turns.
 *
 * Seeding only ever inserts: an old demo gets sales and reviews for the hours that have none. So
 * whatever people have added to a demo or changed in it stays as it is, and nobody is locked out.
 */
export async function seed(database: Database, { scale, log }: SeedOptions): Promise<void> {
  if (!(scale > 0 && scale <= MAX_SCALE)) {
    throw new RangeError(`The scale must be above 0 and at most ${MAX_SCALE}, not ${scale}`);
  }
  const startedAt = performance.now();
  const wrote = await database.transaction((tx) => writeDemo(tx, scale, log), DEADLINE);
  if (!wrote) return;

  log('Vacuuming and analysing');
  await vacuum(database, DEADLINE);
  log(`The demo data is ready, after ${((performance.now() - startedAt) / 1000).toFixed(1)} s.`);
}

/** Resolves to whether it wrote anything. */
async function writeDemo(tx: Queryable, requestedScale: number, log: Log): Promise<boolean> {
  const demo = new DemoRepository(tx);
  await demo.waitForOtherRuns();
  if (await demo.isDatabaseEmpty()) await writeCatalog(demo, requestedScale, log);

  const scale = await demo.scale();
  if (scale === undefined) return declineForeignData(log);
  if (scale !== requestedScale) {
    log(`This demo keeps its scale of ${scale}. Scale ${requestedScale} needs an empty database.`);
  }

  const hours = await demo.hoursWithoutSales(DAYS_BEHIND, DAYS_AHEAD);
  if (hours.length === 0) {
    log('The demo data is up to date.');
    return false;
  }

  const listingIds = await demo.groupByCategory(demoListingIds(scale));
  if (listingIds.length === 0) return declineForeignData(log);

  log(`Adding ${hours.length} hours of demo sales and reviews, up to ${DAYS_AHEAD} days ahead`);
  const activity = new DemoActivity(listingIds, scale);
  const idPrefix = await demo.reserveIdPrefix();
  await load(demo, 'sales', withIds(idPrefix, activity.sales(hours)), log);
  await load(demo, 'reviews', withIds(idPrefix, activity.reviews(hours)), log);
  await refreshRankings(tx);
  return true;
}

async function writeCatalog(demo: DemoRepository, scale: number, log: Log): Promise<void> {
  log(`Writing the demo catalog at scale ${scale}`);
  await demo.mark(scale);
  await load(demo, 'categories', demoCategories(), log);
  await load(demo, 'sellers', demoSellers(scale), log);
  await load(demo, 'listings', demoListings(scale), log);
}

function declineForeignData(log: Log): false {
  log('This database holds data other than the demo, so it was left untouched.');
  return false;
}

async function load(
  demo: DemoRepository,
  table: Table,
  rows: Iterable<object>,
  log: Log,
): Promise<void> {
  let written = 0;
  const report = (): void => log(`  ${table}: ${written.toLocaleString('en-US')}`);
  // Each batch is made while Postgres writes the one before it.
  let writing = Promise.resolve();
  for (const batch of batches(rows)) {
    await writing;
    if (written > 0 && written % ROWS_PER_PROGRESS_LINE === 0) report();
    writing = demo.insert(table, batch);
    written += batch.length;
  }
  await writing;
  report();
}

function* withIds(prefix: string, rows: Iterable<object>): Generator<object> {
  let count = 0;
  for (const row of rows) yield { id: `${prefix}${++count}`, ...row };
}

function* batches<Row>(rows: Iterable<Row>): Generator<Row[]> {
  let batch: Row[] = [];
  for (const row of rows) {
    if (batch.push(row) < BATCH_ROWS) continue;
    yield batch;
    batch = [];
  }
  if (batch.length > 0) yield batch;
}

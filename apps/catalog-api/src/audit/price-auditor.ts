import { isDeepStrictEqual } from 'node:util';
import { Injectable, Logger } from '@nestjs/common';
import { Counter, Registry } from 'prom-client';
import { type SampledEntry, StampedeCache } from '#cache';
import { Job } from '../jobs/job.js';
import { listingCache } from '../listings/listings.cache.js';
import { ListingsRepository } from '../listings/listings.repository.js';
import type { StoredListing } from '../listings/listings.schemas.js';
import { OutboxRelay } from '../outbox/outbox-relay.js';

const EVERY_MS = 2000;
const SAMPLE_SIZE = 20;

/**
 * Compares a few of the cached listings with Postgres, and so finds changes that fired no trigger.
 *
 * A difference alone proves nothing, since the write's invalidation may be on its way:
 *
 *     take the entry, read the row, deliver the log, and check that the entry is still served
 *
 * By the last step, every write that the read saw has been delivered.
 */
@Injectable()
export class PriceAuditor {
  private readonly logger: Logger = new Logger(PriceAuditor.name);
  private readonly checks: Counter;
  private readonly mismatches: Counter;

  constructor(
    private readonly cache: StampedeCache,
    private readonly listings: ListingsRepository,
    private readonly relay: OutboxRelay,
    registry: Registry,
  ) {
    const counter = (name: string, help: string): Counter =>
      new Counter({ name: `catalog_audit_${name}_total`, help, registers: [registry] });
    this.checks = counter('checks', 'Cached listings that were compared with Postgres.');
    this.mismatches = counter('mismatches', 'Cached listings that differed from Postgres.');
  }

  /** An outage has its own logs and alerts, and shows here as a lack of checks. */
  @Job('price-auditor', EVERY_MS)
  async run(): Promise<void> {
    await this.audit().catch(() => undefined);
  }

  private async audit(): Promise<void> {
    const admin = this.cache.admin().find(({ name }) => name === listingCache.name)!;
    const entries = await admin.sample(SAMPLE_SIZE);
    if (entries.length === 0) return;

    const stored = await this.listings.findMany(entries.map(idOf));
    const rows = new Map(stored.map((listing) => [listing.id, listing]));
    const differing = entries.filter(
      (entry) => !isDeepStrictEqual(entry.value, rows.get(idOf(entry))),
    );
    if (differing.length > 0 && !(await this.relay.catchUp())) return;
    const areServed = await Promise.all(differing.map((entry) => entry.isCurrent()));
    const wrong = differing.filter((_, index) => areServed[index]);
    this.checks.inc(entries.length);
    if (wrong.length > 0) await this.repair(wrong);
  }

  /** Whatever changed these unnoticed has probably changed others too. */
  private async repair(wrong: readonly SampledEntry[]): Promise<void> {
    this.mismatches.inc(wrong.length);
    const ids = JSON.stringify(wrong.map(idOf));
    this.logger.error(`Cached listings differ from Postgres, so all are dropped: ${ids}`);
    await this.cache.invalidateAll(listingCache);
  }
}

function idOf({ value }: SampledEntry): string {
  return (value as StoredListing).id;
}

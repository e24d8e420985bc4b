import { Injectable, Logger } from '@nestjs/common';
import { defineCache, StampedeCache } from '#cache';
import { type LogThrottle, logThrottle } from '#cache/log-throttle.js';
import { DatabaseLife } from '../database/life.js';
import { Job } from '../jobs/job.js';
import { OutboxRelay } from '../outbox/outbox-relay.js';

const EVERY_MS = 2000;
const MIX_UP =
  'Pods on another Postgres use this Redis and CACHE_NAMESPACE. Prices are kept apart, but rankings are not. Move all pods to one primary, or give each database its own namespace.';

/** With `staleUntil`, an entry is shared whatever database its readers are on. */
export const signatureCache = defineCache<void, string>({
  name: 'database',
  fresh: '1m',
  staleUntil: '1m',
  near: false,
});

/** Signs the namespace with this pod's database, and notices when another signs over it. */
@Injectable()
export class NamespaceAuditor {
  private readonly logger: Logger = new Logger(NamespaceAuditor.name);
  private readonly throttled: LogThrottle = logThrottle();
  private signedAs: string | undefined;

  constructor(
    private readonly cache: StampedeCache,
    private readonly relay: OutboxRelay,
    private readonly life: DatabaseLife,
  ) {}

  /** An outage has its own logs and alerts. */
  @Job('namespace-auditor', EVERY_MS)
  async run(): Promise<void> {
    await this.audit().catch(() => undefined);
  }

  private async audit(): Promise<void> {
    const found = await this.cache.get(signatureCache, undefined);
    const hasSigned = this.signedAs === this.life.current;
    if (found === this.life.current && hasSigned) return;
    // The other pod may only have been the first to notice a restart.
    if (!(await this.relay.catchUp())) return;
    const own = this.life.current;
    if (found && found !== own && this.signedAs === own)
      this.throttled(() => this.logger.error(MIX_UP));
    await this.cache.set(signatureCache, undefined, own);
    this.signedAs = own;
  }
}

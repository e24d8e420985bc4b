import { setTimeout as sleep } from 'node:timers/promises';
import { sum } from 'd3-array';
import type { Pod, Variables } from './pod.js';
import type { Stack } from './stack.js';

/** Lets the requests that were sent to a pod arrive before it stops listening. */
const SHUTDOWN_DELAY = '500ms';
/** An auditor wakes every two seconds, so a short run may end before its first check. */
const FIRST_CHECK = { tries: 50, everyMs: 200 };

/** What the pods' auditors have counted. */
export interface Audit {
  readonly checks: number;
  readonly mismatches: number;
}

/** The pods that take traffic now, as a load balancer would list them. */
export class Roster {
  readonly serving: Pod[];
  /** Those that a fault keeps from Postgres, and which may therefore refuse requests. */
  readonly apart: Set<Pod> = new Set();
  /** A pod's counters end with its process. */
  private readonly pastAudits: Audit[] = [];

  constructor(
    private readonly stack: Stack,
    pods: readonly Pod[] = [],
  ) {
    this.serving = [...pods];
  }

  async start(env: Variables = {}): Promise<Pod> {
    const pod = await this.stack.startPod({ SHUTDOWN_DELAY, ...env });
    this.serving.push(pod);
    return pod;
  }

  /** Takes the pod out of service, and lets it finish its requests. */
  async retire(pod: Pod): Promise<void> {
    this.serving.splice(this.serving.indexOf(pod), 1);
    this.pastAudits.push(await auditOf(pod));
    await pod.program.stop();
  }

  /** A crash, which leaves it on the list. */
  async kill(pod: Pod): Promise<void> {
    this.pastAudits.push(await auditOf(pod));
    await pod.program.kill();
  }

  /** The counts of every pod that has served. */
  async audit(): Promise<Audit> {
    for (let tries = 1; ; tries++) {
      const audits = [...this.pastAudits, ...(await Promise.all(this.serving.map(auditOf)))];
      const checks = sum(audits, (audit) => audit.checks);
      const mismatches = sum(audits, (audit) => audit.mismatches);
      if (checks > 0 || tries === FIRST_CHECK.tries) return { checks, mismatches };
      await sleep(FIRST_CHECK.everyMs);
    }
  }
}

async function auditOf(pod: Pod): Promise<Audit> {
  return {
    checks: await pod.metric('catalog_audit_checks_total'),
    mismatches: await pod.metric('catalog_audit_mismatches_total'),
  };
}

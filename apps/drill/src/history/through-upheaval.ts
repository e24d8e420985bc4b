import { Shoppers } from '../faults/shoppers.js';
import { UPHEAVALS } from '../faults/upheavals.js';
import { Findings } from '../figures/findings.js';
import { repeatAll } from '../harness/actors.js';
import { Roster } from '../harness/roster.js';
import { Stack } from '../harness/stack.js';
import { judgeHistory } from './verdict.js';

/** Longer than a cursor outlives its last pod, so that each change starts from a single live cache. */
const HOLD_MS = 5000;
const HIT_EVERY_POD = ['postgres-restart', 'connections-terminated'];

/** Checks every read while servers change under the pods. Only a lost Postgres excuses a 503. */
export function runThrough(
  name: keyof typeof UPHEAVALS,
): (options: { seed: number }) => Promise<Findings> {
  return ({ seed }) =>
    Stack.use({ scale: 0 }, async (stack) => {
      const roster = new Roster(stack);
      const shoppers = new Shoppers(
        stack,
        roster,
        ({ message }, pod) =>
          (HIT_EVERY_POD.includes(name) || roster.apart.has(pod)) &&
          message.includes('answered 503'),
      );
      const opener = await stack.startPod();
      const actors = await shoppers.open(opener);
      await opener.program.stop();

      let isOver = false;
      const upheave = (): Promise<void> =>
        UPHEAVALS[name]({ stack, roster, holdMs: HOLD_MS }).finally(() => (isOver = true));
      await repeatAll([upheave, ...actors], seed, () => isOver);

      const findings = new Findings();
      judgeHistory(findings, shoppers, await roster.audit());
      findings.note('Refused by a pod without Postgres', shoppers.counts.excused);
      return findings;
    });
}

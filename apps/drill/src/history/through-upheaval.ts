import { Shoppers } from '../faults/shoppers.js';
import { UPHEAVALS } from '../faults/upheavals.js';
import { repeatAll } from '../harness/actors.js';
import { Roster } from '../harness/roster.js';
import { Stack } from '../harness/stack.js';
import { describeFailures, describeViolations, type Findings, withAudit } from './part.js';

/** Longer than a cursor outlives its last pod, so that each change starts from a single live cache. */
const HOLD_MS = 5000;

/** Checks every read while servers change under the pods. Only a lost Postgres excuses a 503. */
export function runThrough(
  name: keyof typeof UPHEAVALS,
  { seed }: { seed: number },
): Promise<Findings> {
  return Stack.use({ scale: 0 }, async (stack) => {
    const roster = new Roster(stack);
    const shoppers = new Shoppers(
      stack,
      roster,
      ({ message }) => name === 'postgres-restart' && message.includes('answered 503'),
    );
    const opener = await stack.startPod();
    const actors = await shoppers.open(opener);
    await opener.program.stop();

    let isOver = false;
    const upheave = (): Promise<void> =>
      UPHEAVALS[name]({ stack, roster, holdMs: HOLD_MS }).finally(() => (isOver = true));
    await repeatAll([upheave, ...actors], seed, () => isOver);

    const { counts, failures, history } = shoppers;
    return withAudit(roster, {
      figures: {
        Seed: seed,
        Reads: counts.reads,
        Writes: counts.writes,
        'Refused while Postgres restarted': counts.excused,
        Failed: failures.length,
        'Wrong versions read': history.violations,
      },
      breaches: [...describeViolations(history), ...describeFailures('requests', failures)],
    });
  });
}

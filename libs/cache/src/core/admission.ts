import type { Permit } from './limiter.js';
import type { LoaderCall } from './loader-call.js';
import type { Runtime } from './runtime.js';

/**
 * Takes the permit, or queues for it, in the definition's share and with the `parents` that wait
 * for this load. False if the queue is full. A warmed key goes first, and is never refused.
 */
export function admit(
  permit: Permit,
  runtime: Runtime,
  id: string,
  parents: LoaderCall[],
): boolean {
  const { share, warmIds } = runtime;
  const replaced = replaceable(runtime, parents);
  if (replaced.length === 0) permit.requestFrom(share, warmIds.has(id));
  else if (permit.grantor === share) permit.withdraw();
  for (const { loan } of replaced.length > 0 ? replaced : parents) permit.requestFrom(loan, false);
  return permit.grantor !== undefined || warmIds.has(id) || !share.isOverfull;
}

/** Parents of a load's own definition may fill the fleet's cap, so it runs in the place of one. */
export function replaceable(runtime: Runtime, parents: LoaderCall[]): LoaderCall[] {
  const isCapped = runtime.policy.maxFleetLoads < Infinity;
  return isCapped ? parents.filter((parent) => parent.runtime === runtime) : [];
}

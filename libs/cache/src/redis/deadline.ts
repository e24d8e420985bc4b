import { performance } from 'node:perf_hooks';

/** A connection that brings this much within a deadline is busy with large values, not silent. */
const BUSY_BYTES = 2 ** 19;
const MOST_EXTENSIONS = 10;

/**
 * Rejects if `reply` has not come within `ms`. The command is not cancelled: Redis may yet run it.
 *
 * Timers also fire when it was this process that stalled. So the verdict waits for one more poll
 * of the sockets, which delivers a reply that came in time. The time starts again after a stall
 * longer than the deadline itself, in which the request may not even have left, and while the
 * connection is busy.
 */
export function withDeadline<Reply>(
  reply: Promise<Reply>,
  ms: number,
  bytesRead: () => number = () => 0,
): Promise<Reply> {
  return new Promise((resolve, reject) => {
    let timer: NodeJS.Timeout | undefined;
    const wait = (extensionsLeft: number): void => {
      const [startedAt, bytesBefore] = [performance.now(), bytesRead()];
      const judge = (): void => {
        if (timer === undefined) return;
        const hasStalled = performance.now() - startedAt > 2 * ms;
        const isExcused = hasStalled || bytesRead() - bytesBefore >= BUSY_BYTES;
        if (isExcused && extensionsLeft > 0) wait(extensionsLeft - 1);
        else reject(new Error(`Redis did not answer within ${ms} ms.`));
      };
      timer = setTimeout(() => setImmediate(judge), ms);
    };
    const stop = (): void => {
      clearTimeout(timer);
      timer = undefined;
    };
    wait(MOST_EXTENSIONS);
    reply.then(stop, stop);
    reply.then(resolve, reject);
  });
}

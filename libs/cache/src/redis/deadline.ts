import { performance } from 'node:perf_hooks';

/**
 * Rejects if `reply` has not come within `ms`. The command is not cancelled: Redis may yet run it.
 *
 * Timers also fire when it was this process that stalled. So the verdict waits for one more poll
 * of the sockets, which delivers a reply that came in time. And after a stall longer than the
 * deadline itself, in which the request may not even have left, the time starts again, once.
 */
export function withDeadline<Reply>(reply: Promise<Reply>, ms: number): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const startedAt = performance.now();
    const giveUp = (): void => {
      setImmediate(() => reject(new Error(`Redis did not answer within ${ms} ms.`)));
    };
    let timer = setTimeout(() => {
      if (performance.now() - startedAt < 2 * ms) giveUp();
      else timer = setTimeout(giveUp, ms);
    }, ms);
    reply.then(
      (value) => {
        clearTimeout(timer);
        resolve(value);
      },
      (error: unknown) => {
        clearTimeout(timer);
        reject(error);
      },
    );
  });
}

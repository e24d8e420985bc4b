import fastify, { type FastifyInstance } from 'fastify';
import { READY_PATH } from './process.js';

export interface Calls {
  readonly calls: number;
  readonly seconds: number;
  readonly cpuMicros: number;
}

/** A server that times `takeTurn`, which works for some seconds and tells how many calls it made. */
export function serveTurns(takeTurn: (seconds: number) => Promise<number>): FastifyInstance {
  return fastify()
    .get(READY_PATH, () => 'ready')
    .get<{ Params: { seconds: string } }>('/turn/:seconds', async ({ params }): Promise<Calls> => {
      const [cpu, startedAt] = [process.cpuUsage(), performance.now()];
      const calls = await takeTurn(Number(params.seconds));
      const { user, system } = process.cpuUsage(cpu);
      return { calls, seconds: (performance.now() - startedAt) / 1000, cpuMicros: user + system };
    });
}

import { jest } from '@jest/globals';
import { SchedulerRegistry } from '@nestjs/schedule';
import { StampedeCache, StampedeCacheInterceptor } from '#cache';
import { waitUntil } from '#local-stack';
import { Job } from '../apps/catalog-api/src/jobs/job.js';
import { Gate } from '../libs/cache/src/testing/gate.js';
import { startApp } from './support/app.js';
import { useServers } from './support/servers.js';

const servers = useServers();
afterEach(() => void jest.restoreAllMocks());

it('schedules its warmer, auditors and log pruner by name', async () => {
  const { nest, stop } = await startApp(servers);
  const names = nest.get(SchedulerRegistry).getIntervals();
  const warm = jest.spyOn(nest.get(StampedeCache), 'warm');
  await waitUntil(() => warm.mock.calls.length > 0, 'the warmer');
  await stop();
  expect(names.sort()).toEqual(['log-pruner', 'namespace-auditor', 'price-auditor', 'warmer']);
});

it('serves /trending through the cache interceptor', async () => {
  const intercept = jest.spyOn(StampedeCacheInterceptor.prototype, 'intercept');
  const { http, stop } = await startApp(servers);
  await http.get('/trending').expect('cache-status', /StampedeCache/);
  intercept.mockImplementation((_context, next) => next.handle());
  const { headers } = await http.get('/trending').expect(200);
  await stop();
  expect(headers).not.toHaveProperty('cache-status');
});

it('skips a job while its last run is going on, and not after that has failed', async () => {
  const gate = new Gate();
  let runs = 0;
  class Slow {
    @Job('slow', 1000) async run() {
      runs++;
      await gate.pass();
      throw new Error('failed');
    }
  }
  const job = new Slow();
  const first = job.run();
  await job.run();
  expect(runs).toBe(1);
  gate.open();
  await expect(first).rejects.toThrow('failed');
  await expect(job.run()).rejects.toThrow('failed');
});

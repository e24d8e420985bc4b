// What the benchmark tells a contender's process. Servers listen on loopback only.

export const HOST = '127.0.0.1';
export const PORT = Number(process.env.PORT);
export const REDIS_URL = process.env.REDIS_URL!;
export const READY_PATH = '/health/ready';

export function readSetup<Setup>(): Setup {
  return JSON.parse(process.env.SETUP!) as Setup;
}

// V8 writes a profile on exit, but not on death by a signal.
process.once('SIGTERM', () => process.exit());

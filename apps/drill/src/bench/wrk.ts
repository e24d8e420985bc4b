import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import type { SystemProgram } from '#local-stack';
import type { Pod } from '../harness/pod.js';
import type { Sample } from './findings.js';
import type { Headers } from './raw-get.js';

export const WRK: SystemProgram = {
  name: 'wrk',
  command: 'wrk',
  packages: { apt: 'wrk', brew: 'wrk' },
};

export const CPU = 'µs of CPU a request';
export const RATE = 'requests a second';

const CONNECTIONS = 64;

export interface Traffic {
  /** Requested in a cycle. */
  readonly paths: readonly string[];
  readonly headers?: Headers;
}

interface Summary {
  readonly requests: number;
  readonly micros: number;
  readonly bytes: number;
  readonly p99Micros: number;
  readonly failures: number;
}

/** Reads the paths from standard input, and ends by printing a `Summary`. */
const SCRIPT = `
  local requests, at = {}, 0
  function init()
    for path in io.lines() do requests[#requests + 1] = wrk.format(nil, path) end
  end
  function request()
    at = at % #requests + 1
    return requests[at]
  end
  function done(summary, latency)
    local e = summary.errors
    print(string.format('{"requests":%d,"micros":%d,"bytes":%.0f,"p99Micros":%d,"failures":%d}',
      summary.requests, summary.duration, summary.bytes, latency:percentile(99),
      e.connect + e.read + e.write + e.status + e.timeout))
  end`;

/** Loads the pod as hard as it can take. Rejects if any request fails or is answered with an error. */
export async function saturate(pod: Pod, traffic: Traffic, seconds: number): Promise<Sample> {
  const before = await pod.usage();
  const { requests, micros, bytes, p99Micros, failures } = await wrk(pod.url, traffic, seconds);
  const after = await pod.usage();
  if (failures > 0 || requests === 0) {
    throw new Error(`${failures} requests failed and ${requests} ended:\n${pod.program.output}`);
  }
  return {
    [CPU]: ((after.cpuMs - before.cpuMs) * 1000) / requests,
    [RATE]: requests / (micros / 1e6),
    'p99 ms': p99Micros / 1000,
    'bytes a response': bytes / requests,
  };
}

async function wrk(url: string, traffic: Traffic, seconds: number): Promise<Summary> {
  const { paths, headers } = traffic;
  const folder = await mkdtemp(join(tmpdir(), 'catalog-bench-'));
  try {
    const script = join(folder, 'cycle.lua');
    await writeFile(script, SCRIPT);
    const load = ['-t1', `-c${CONNECTIONS}`, `-d${seconds}s`, '--timeout=10s', '-s', script];
    const lines = Object.entries(headers ?? {}).map(([name, value]) => `-H${name}: ${value}`);
    const { stdout } = await execa(WRK.command, [...load, ...lines, url], {
      input: paths.join('\n'),
      lines: true,
    });
    return JSON.parse(stdout.at(-1)!) as Summary;
  } finally {
    await rm(folder, { recursive: true });
  }
}

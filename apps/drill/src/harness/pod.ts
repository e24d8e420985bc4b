import { sum } from 'd3-array';
import pidusage from 'pidusage';
import { Program, reservePort } from '#local-stack';

export type Variables = Readonly<Record<string, string>>;

export interface Usage {
  /** User and system time of all its threads since it started. */
  readonly cpuMs: number;
  readonly residentBytes: number;
}

const PROBE_TIMEOUT_MS = 2000;
const START_TIMEOUT_MS = 120_000;

/** As in `docker/Dockerfile`, and for rivals too. */
const HEAP_LIMIT = '--max-old-space-size=384';

/** A server process that listens on `PORT` and answers `/health/ready`: the service, or a rival. */
export class Pod {
  readonly url: string;
  readonly metricsUrl: string;
  /** For starting, stopping, killing and freezing it. Its ports survive a restart. */
  readonly program: Program;

  private constructor(args: readonly string[], env: Variables, port: number, metricsPort: number) {
    this.url = `http://127.0.0.1:${port}`;
    this.metricsUrl = `http://127.0.0.1:${metricsPort}/metrics`;
    this.program = new Program({
      name: `the pod on port ${port}`,
      command: process.execPath,
      args: [HEAP_LIMIT, ...args],
      env: { ...env, PORT: String(port), METRICS_PORT: String(metricsPort) },
      // Neither the user's variables nor their `.env` may point a drill at a real server.
      extendEnv: false,
      cwd: new URL('.', import.meta.url),
      isReady: () => this.isReady(),
      startTimeoutMs: START_TIMEOUT_MS,
    });
  }

  /** `args` are Node's. The pod is not started yet. */
  static async create(args: readonly string[], env: Variables): Promise<Pod> {
    return new Pod(args, env, await reservePort(), await reservePort());
  }

  async usage(): Promise<Usage> {
    if (this.program.pid === undefined) throw new Error(`The pod ended:\n${this.program.output}`);
    const { ctime, memory } = await pidusage(this.program.pid);
    return { cpuMs: ctime, residentBytes: memory };
  }

  /** The sum of the series whose name and labels start with `series`. */
  async metric(series: string): Promise<number> {
    const lines = (await (await fetch(this.metricsUrl)).text()).split('\n');
    const matching = lines.filter((line) => line.startsWith(series));
    if (matching.length === 0) throw new Error(`The pod has no metric ${series}`);
    return sum(matching, (line) => Number(line.split(' ').at(-1)));
  }

  isLive(): Promise<boolean> {
    return this.probe('live');
  }

  isReady(): Promise<boolean> {
    return this.probe('ready');
  }

  private async probe(check: string): Promise<boolean> {
    const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
    const response = await fetch(`${this.url}/health/${check}`, { signal }).catch(() => undefined);
    await response?.body?.cancel();
    return response?.ok ?? false;
  }
}

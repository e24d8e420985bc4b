import { get } from 'node:http';
import { fileURLToPath } from 'node:url';
import { Program, type ProgramOptions } from '#local-stack';

const CLI = fileURLToPath(import.meta.resolve('#catalog/main.js'));
const PROBE_TIMEOUT_MS = 2000;

/** `catalog <command>` with `env` over our own variables, and its output on ours. Not yet started. */
export function catalogCommand(
  command: 'migrate' | 'seed' | 'serve',
  env: Record<string, string>,
  options: Pick<ProgramOptions, 'isReady' | 'startTimeoutMs'> = {},
): Program {
  return new Program({
    name: `catalog ${command}`,
    command: process.execPath,
    args: [CLI, command],
    env,
    onOutput: (text) => process.stdout.write(text),
    ...options,
  });
}

/** Not `fetch`, which refuses some ports that a user may choose, such as 6000. */
export function isReady(url: string): Promise<boolean> {
  return new Promise((resolve) => {
    const options = { agent: false, signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) };
    get(`${url}/health/ready`, options, (response) =>
      resolve(response.resume().statusCode === 200),
    ).on('error', () => resolve(false));
  });
}

import assert from 'node:assert/strict';
import { reservePort, startProgram, type Program } from '#local-stack';

export interface Pod {
  readonly program: Program;
  /** Fails if the answer is an error. */
  call(path: string, init?: RequestInit): Promise<Response>;
  read(path: string, init?: RequestInit): Promise<string>;
}

export const POST: RequestInit = { method: 'POST' };

/** Starts one process of a built app. */
export async function startPod(cwd: string, env: Record<string, string | undefined>): Promise<Pod> {
  const port = await reservePort();
  const program = await startProgram({
    name: 'the app',
    command: process.execPath,
    args: ['dist/main.js'],
    cwd,
    env: { ...env, PORT: String(port) },
    isReady: ({ output }) => output.includes('Listening'),
  });
  const call: Pod['call'] = async (path, init) => {
    const response = await fetch(`http://127.0.0.1:${port}${path}`, init);
    assert.ok(response.status < 400, `${path} answered ${response.status}\n${program.output}`);
    return response;
  };
  return { program, call, read: async (path, init) => (await call(path, init)).text() };
}

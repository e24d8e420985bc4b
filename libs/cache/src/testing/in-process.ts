import { execa } from 'execa';

const LIBRARY = new URL('../../dist/standalone.js', import.meta.url).href;

/**
 * Runs a program on the built library in a process of its own, with `createCache`, `defineCache`
 * and `input` in scope. Resolves, once that has exited by itself, to the JSON that it printed.
 */
export async function inProcess(program: string, input: unknown, env: Record<string, string> = {}) {
  const prelude = `import { createCache, defineCache } from '${LIBRARY}';
    const input = ${JSON.stringify(input)};
    const print = (value) => console.log(JSON.stringify(value));`;
  const args = ['--expose-gc', '--input-type=module', '--eval', `${prelude}\n${program}`];
  return JSON.parse((await execa(process.execPath, args, { env, timeout: 50_000 })).stdout);
}

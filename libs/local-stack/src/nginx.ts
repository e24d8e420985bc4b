import { chmod, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { LOOPBACK, reservePort } from './ports.js';
import { Program } from './program.js';
import { NGINX, pathOf } from './server-programs.js';

const SHIPPED_CONFIG = new URL('../../../docker/nginx.conf', import.meta.url);
const TEMPORARY_FILES = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];
/** Docker's soft limit on open files can be this low, and the configuration has to raise it. */
const UNDER_DOCKERS_LIMIT = 'ulimit -Sn 1024 && exec "$0" "$@"';

export interface Nginx {
  readonly url: string;
  readonly port: number;
  /** Holds its logs. */
  readonly folder: string;
  readonly program: Program;
  stop(): Promise<void>;
}

/** Starts nginx as Compose configures it, with up to three `host:port` in place of Docker's DNS. */
export async function startNginx(hosts: readonly string[]): Promise<Nginx> {
  const port = await reservePort();
  const config = localise(await readFile(SHIPPED_CONFIG, 'utf8'), hosts, `${LOOPBACK}:${port}`);
  const command = [pathOf(NGINX), '-e', 'stderr', '-c', 'nginx.conf'];
  const folder = await mkdtemp(join(tmpdir(), 'local-stack-nginx-'));
  const program = new Program({
    name: NGINX.name,
    command: 'sh',
    args: ['-c', UNDER_DOCKERS_LIMIT, ...command, '-p', folder],
    isReady: ({ output }) => output.includes('start worker process '),
  });
  const stop = (): Promise<void> => program.stop().then(() => rm(folder, { recursive: true }));
  try {
    await chmod(folder, 0o755); // Under root, its workers run as another user.
    await writeFile(join(folder, 'nginx.conf'), config);
    await program.start();
    return { url: `http://${LOOPBACK}:${port}`, port, folder, program, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

function localise(shipped: string, hosts: readonly string[], address: string): string {
  const unplaced = [...hosts];
  const temporaryPaths = TEMPORARY_FILES.map((kind) => `${kind}_temp_path ${kind};`);
  const config = shipped
    .replace(/^ *resolver.*\n/gm, '')
    .replace(/server api-\d:3000 resolve(.*)/g, (_, policy: string) =>
      unplaced.length > 0 ? `server ${unplaced.shift()}${policy}` : '',
    )
    .replace('listen 3000', `listen ${address}`)
    .replace('worker_processes auto', 'worker_processes 1')
    .replace('http {', `http { ${temporaryPaths.join(' ')}`);
  if (unplaced.length > 0 || !config.includes(address)) {
    throw new Error('docker/nginx.conf no longer has the lines that name its port and its pods');
  }
  return `daemon off; pid pid; error_log stderr notice; ${config}`;
}

import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';

/** A program that comes from the system's package manager. */
export interface SystemProgram {
  readonly name: string;
  readonly command: string;
  readonly packages: { readonly apt: string; readonly brew: string };
  /** The system-wide service that apt starts along with it. */
  readonly service?: string;
  /** Folders whose subfolders, one per version, each have a `bin` that is kept off PATH. */
  readonly versionsIn?: readonly string[];
}

export const POSTGRES: SystemProgram = {
  name: 'Postgres',
  command: 'initdb',
  packages: { apt: 'postgresql', brew: 'postgresql@17' },
  service: 'postgresql',
  versionsIn: [
    '/usr/lib/postgresql',
    '/opt/homebrew/opt',
    '/usr/local/opt',
    '/home/linuxbrew/.linuxbrew/opt',
  ],
};

export const REDIS: SystemProgram = {
  name: 'Redis',
  command: 'redis-server',
  packages: { apt: 'redis-server', brew: 'redis' },
  service: 'redis-server',
};

/** Lists the children of a server, to freeze or kill them with it. */
export const PGREP: SystemProgram = {
  name: 'pgrep',
  command: 'pgrep',
  packages: { apt: 'procps', brew: 'proctools' },
};

export const PGBOUNCER: SystemProgram = {
  name: 'PgBouncer',
  command: 'pgbouncer',
  packages: { apt: 'pgbouncer', brew: 'pgbouncer' },
  service: 'pgbouncer',
};

export const NGINX: SystemProgram = {
  name: 'nginx',
  command: 'nginx',
  packages: { apt: 'nginx-light', brew: 'nginx' },
  service: 'nginx',
};

/** Makes the certificates of servers that speak TLS. */
export const OPENSSL: SystemProgram = {
  name: 'OpenSSL',
  command: 'openssl',
  packages: { apt: 'openssl', brew: 'openssl' },
};

/** Checks the alerts, the dashboard's queries and the metrics. */
export const PROMTOOL: SystemProgram = {
  name: 'promtool',
  command: 'promtool',
  packages: { apt: 'prometheus', brew: 'prometheus' },
  service: 'prometheus',
};

/** Debian keeps daemons such as PgBouncer here, which is on root's PATH only. */
const DAEMONS = '/usr/sbin';

/** The path of a command: the first on PATH, or else where its package puts the newest version. */
export function locate({
  command,
  versionsIn = [],
}: Pick<SystemProgram, 'command' | 'versionsIn'>): string | undefined {
  const folders = [
    ...(process.env.PATH ?? '').split(delimiter),
    DAEMONS,
    ...versionsIn.flatMap(newestFirst),
  ];
  return folders.map((folder) => join(folder, command)).find((path) => existsSync(path));
}

export function pathOf(program: SystemProgram): string {
  const path = locate(program);
  if (path === undefined) throw new Error(`${program.name} is not installed`);
  return path;
}

/** Postgres's programs must be of one version, so they are all taken from beside `initdb`. */
export function postgresProgram(command: string): string {
  return join(dirname(realpathSync(pathOf(POSTGRES))), command);
}

function newestFirst(parent: string): string[] {
  return (existsSync(parent) ? readdirSync(parent) : [])
    .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
    .map((version) => join(parent, version, 'bin'));
}

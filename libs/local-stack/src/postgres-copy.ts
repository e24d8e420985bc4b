import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type PostgresServer, startPostgres } from './postgres.js';
import { Program } from './program.js';
import { postgresProgram } from './server-programs.js';

/** Starts a server on a backup of this one. As a standby, it is one that has stopped following. */
export async function startPostgresCopy(
  { url }: Pick<PostgresServer, 'url'>,
  role: 'primary' | 'standby',
): Promise<PostgresServer> {
  const dataDir = await mkdtemp(join(tmpdir(), 'local-stack-copy-'));
  const args = ['-d', url, '-D', join(dataDir, 'data'), '-c', 'fast', '--no-sync'];
  await new Program({ name: 'the backup', command: postgresProgram('pg_basebackup'), args }).run();
  await writeFile(join(dataDir, 'password'), new URL(url).password);
  if (role === 'standby') await writeFile(join(dataDir, 'data', 'standby.signal'), '');
  // A standby refuses to start with fewer connections than its primary.
  const copy = await startPostgres({ dataDir, settings: { fsync: 'off', max_connections: 300 } });
  return { ...copy, stop: () => copy.stop().then(() => rm(dataDir, { recursive: true })) };
}

import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { access, constants, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { resolve } from 'node:path';
import { quote } from 'shlex';

// Relative to the checkout, where npm runs us. That also keeps the socket's path under its limit of
// about 100 bytes.
const DATA_DIR = '.data';
const TOKEN_FILE = `${DATA_DIR}/admin-token`;
const VARIABLES_FILE = `${DATA_DIR}/env`;
const LOCK_SOCKET = `${DATA_DIR}/lock`;
/** Lists the values in that file, so that a later start from the same shell knows them for its own. */
export const MADE_VALUES = 'CATALOG_MADE_VALUES';
export const POSTGRES_DIR = `${DATA_DIR}/postgres`;

/**
 * Claims the private database for this process, and returns the way to let go. The lock is a
 * listening socket, so one left by a crash is told from a live one by connecting to it.
 */
export async function lockData(): Promise<() => void> {
  await makeDataDir();
  const taken = new Error(
    `Another "npm start" is running on ${resolve(DATA_DIR)}. Stop it first, or use another checkout.`,
  );
  const state = await probeLock();
  if (state === 'held') throw taken;
  if (state === 'stale') await rm(LOCK_SOCKET, { force: true });

  const lock = createServer((visitor) => visitor.destroy()).listen(LOCK_SOCKET);
  await once(lock, 'listening').catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'EADDRINUSE' ? taken : error;
  });
  return () => void lock.close();
}

export async function resetData(): Promise<void> {
  // A server that is still shutting down after a crash may write while we delete.
  await rm(POSTGRES_DIR, { recursive: true, force: true, maxRetries: 10 });
  await rm(TOKEN_FILE, { force: true });
}

/** The checkout's admin token, made on first use. */
export async function generatedToken(): Promise<string> {
  await makeDataDir();
  const kept = (await readFile(TOKEN_FILE, 'utf8').catch(() => '')).trim();
  if (kept) return kept;
  const token = newSecret();
  await writeFile(TOKEN_FILE, `${token}\n`, { mode: 0o600 });
  return token;
}

/** For the commands on the page, which must not show a secret: a shell reads them with `. .data/env`. */
export async function saveVariables(variables: [name: string, value: string][]): Promise<void> {
  await makeDataDir();
  const made = variables.map(([, value]) => value).join(' ');
  const lines = [...variables, [MADE_VALUES, made] as const].map(
    ([name, value]) => `export ${name}=${quote(value)}\n`,
  );
  await writeFile(VARIABLES_FILE, lines.join(''), { mode: 0o600 });
}

export function newSecret(): string {
  return randomBytes(24).toString('hex');
}

async function makeDataDir(): Promise<void> {
  await mkdir(DATA_DIR, { recursive: true, mode: 0o700 });
  await access(DATA_DIR, constants.W_OK).catch((cause: unknown) => {
    const advice = 'Run as the user who made it, or have that user delete it.';
    throw new Error(`${resolve(DATA_DIR)} is not writable. ${advice}`, { cause });
  });
}

async function probeLock(): Promise<'held' | 'stale' | 'absent'> {
  const socket = connect(LOCK_SOCKET);
  try {
    await once(socket, 'connect');
    return 'held';
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ENOENT' ? 'absent' : 'stale';
  } finally {
    socket.destroy();
  }
}

import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse } from 'dotenv';
import { execa } from 'execa';
import { pathOf, REDIS, reservePort, waitUntil } from '#local-stack';
import { ADMIN_TOKEN, useServers } from './support/servers.js';

const LAUNCHER = fileURLToPath(new URL('../apps/launcher/dist/main.js', import.meta.url));
const QUICK = { PORT: '0', METRICS_PORT: '0', DEMO_DATA: 'false', SHUTDOWN_DELAY: '1ms' };
const TEA = { slug: 'tea', name: 'Tea', attributes: {} };

const servers = useServers();
let checkout;
let launchers;

beforeEach(() => {
  checkout = mkdtempSync(join(tmpdir(), 'launcher-'));
  launchers = [];
});

afterEach(async () => {
  for (const launcher of launchers) launcher.kill();
  await Promise.all(launchers);
  rmSync(checkout, { recursive: true, force: true, maxRetries: 10 });
});

/** What `npm start` runs, in an empty folder. It never rejects. */
function launch(env = {}, args = []) {
  const launcher = execa(process.execPath, [LAUNCHER, ...args], {
    cwd: checkout,
    env: { PATH: process.env.PATH, ...QUICK, ...env },
    extendEnv: false,
    stdin: 'ignore',
    all: true,
    reject: false,
    forceKillAfterDelay: false,
  });
  launchers.push(launcher);
  return launcher;
}

/** Launches, and reads the banner as a user does. */
async function start(env = {}, args = []) {
  const launcher = launch(env, args);
  let output = '';
  launcher.all.on('data', (chunk) => (output += chunk));
  const isReady = () => {
    if (launcher.exitCode !== null) throw new Error(`The launcher exited:\n${output}`);
    return output.includes('Ctrl-C');
  };
  await waitUntil(isReady, 'the banner', 120_000);

  const row = (label) => new RegExp(`^  ${label} +(.+)$`, 'm').exec(output)[1];
  const categoriesUrl = new URL('/categories', row('Trending'));
  return {
    row,
    categories: async () => (await (await fetch(categoriesUrl)).json()).categories,
    addCategory: (category) =>
      fetch(categoriesUrl, {
        method: 'POST',
        headers: {
          authorization: `Bearer ${row('Admin token')}`,
          'content-type': 'application/json',
        },
        body: JSON.stringify(category),
      }),
    /** The labels of those rows whose port still accepts connections. */
    async listening() {
      const labels = ['Trending', 'Metrics', 'Postgres', 'Redis'];
      const open = await Promise.all(labels.map((label) => isOpen(new URL(row(label)).port)));
      return labels.filter((_, index) => open[index]);
    },
    stop(signal = 'SIGINT') {
      launcher.kill(signal);
      return launcher;
    },
  };
}

function isOpen(port) {
  const socket = connect(Number(port), '127.0.0.1');
  return once(socket, 'connect')
    .then(Boolean, () => false)
    .finally(() => socket.destroy());
}

describe('npm start', () => {
  it('keeps its data and token across Ctrl-C and a crash, until --reset', async () => {
    const first = await start();
    expect((await first.addCategory(TEA)).status).toBe(200);
    expect(await launch({}, ['--reset'])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('Another "npm start" is running'),
    });
    expect(await first.listening()).toHaveLength(4);
    const sourced = parse(readFileSync(join(checkout, '.data/env')));
    expect(sourced.DATABASE_URL).toBe(first.row('Postgres'));
    expect((await first.stop()).exitCode).toBe(0);
    expect(await first.listening()).toEqual([]);

    const second = await start();
    expect(await second.categories()).toEqual([TEA]);
    expect(second.row('Admin token')).toBe(first.row('Admin token'));
    await second.stop('SIGKILL');
    await waitUntil(async () => (await second.listening()).length === 0, 'the ports to close');

    const third = await start(sourced, ['--reset']);
    expect(await third.categories()).toEqual([]);
    expect(third.row('Admin token')).not.toBe(first.row('Admin token'));
  }, 180_000);

  it('uses the servers that it is given, seeds nothing there and prints no secret', async () => {
    const DATABASE_URL = await servers.postgres.createDatabase();
    writeFileSync(
      join(checkout, '.env'),
      `DATABASE_URL=${DATABASE_URL}\nADMIN_TOKEN=${ADMIN_TOKEN}`,
    );
    const service = await start({ REDIS_URL: servers.redis.url, DEMO_DATA: 'true' });
    expect(await service.categories()).toEqual([]);

    const { all } = await service.stop();
    expect(all).toContain('gets no demo data');
    expect(all).not.toContain('a private');
    expect(all).not.toContain(new URL(DATABASE_URL).password);
    expect(all).not.toContain(ADMIN_TOKEN);
    expect(readFileSync(join(checkout, '.data/env'), 'utf8')).not.toMatch(/URL|TOKEN/);
    expect((await launch({}, ['--reset'])).stderr).toContain('deletes nothing');
  });

  it.each(['PORT', 'METRICS_PORT'])(
    'refuses a taken %s before it starts a server',
    async (name) => {
      const port = await reservePort();
      const occupant = createServer().listen(port, '127.0.0.1');
      const { exitCode, all } = await launch({ [name]: `${port}` });
      occupant.close();

      expect(exitCode).toBe(1);
      expect(all).toContain(`Port ${port} is taken`);
      expect(all).toContain(` ${name}=${port + 1} npm start`);
      expect(existsSync(join(checkout, '.data/postgres'))).toBe(false);
    },
  );
});

describe('npm start without Redis', () => {
  /** Launches with nothing on PATH but `env` and these shell scripts. */
  function launchWith(scripts) {
    for (const [name, script] of Object.entries<string>(scripts)) {
      writeFileSync(join(checkout, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    }
    symlinkSync('/usr/bin/env', join(checkout, 'env'));
    // The taken port ends the launch at the step after the installation.
    const { url, port } = servers.postgres;
    return launch({ PATH: checkout, DATABASE_URL: url, PORT: `${port}` });
  }
  const sudo = '[ "$1" = -n ] || exec "$@"';

  it('installs it, and says so', async () => {
    const provide = `/bin/ln -s ${pathOf(REDIS)} redis-server`;
    const { stderr } = await launchWith({
      sudo,
      'apt-get': `echo "$@" >> calls; [ "$1" = update ] || ${provide}`,
    });

    expect(readFileSync(join(checkout, 'calls'), 'utf8')).toBe(
      'update\ninstall -y --no-install-recommends redis-server\n',
    );
    expect(stderr).toMatch(/Installing Redis\s+Port \d+ is taken/);
  });

  it('gives the line to run when the installation fails', async () => {
    const { exitCode, stderr } = await launchWith({ sudo, 'apt-get': 'exit 100' });

    expect(exitCode).toBe(1);
    expect(stderr).toMatch(/The installation failed.*apt-get install.*docker compose up/s);
  });

  it('points to Compose where there is no package manager', async () => {
    const { exitCode, stderr } = await launchWith({});

    expect(exitCode).toBe(1);
    expect(stderr).toMatch(/put redis-server on PATH.*docker compose up/s);
  });
});

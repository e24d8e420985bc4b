import { readFileSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { load } from 'js-yaml';
import { pathOf, PROMTOOL, waitUntil } from '#local-stack';
import { useApp } from './support/app.js';
import { scrape, total } from './support/metrics.js';
import { hold } from './support/locks.js';
import { sale, stock } from './support/records.js';
import { useServers } from './support/servers.js';

const ROOT = new URL('..', import.meta.url);
const read = (path) => readFileSync(new URL(path, ROOT), 'utf8');
const readYaml = (path): any => load(read(path));

const alerts = readYaml('docker/prometheus/alerts.yml').groups.flatMap(({ rules }) => rules);
const { panels } = JSON.parse(read('docker/grafana/dashboards/catalog.json'));
const panelQueries = panels.flatMap(({ targets }) => targets.map(({ expr }) => expr));

/** Resolves to its complaints, if it fails. */
async function promtool(args: string[], input = '') {
  const options = { cwd: fileURLToPath(ROOT), input, all: true, reject: false } as const;
  const { failed, all } = await execa(pathOf(PROMTOOL), args, options);
  return failed ? all : undefined;
}

async function promtoolOn(args: string[], content: object) {
  const folder = await mkdtemp(join(tmpdir(), 'promtool-'));
  const file = join(folder, 'input.yml');
  await writeFile(file, JSON.stringify(content));
  return promtool([...args, file]).finally(() => rm(folder, { recursive: true }));
}

describe('the alerts', () => {
  const UNIT_TESTS = 'docker/prometheus/alerts.test.yml';
  const checks = readYaml(UNIT_TESTS).tests.flatMap((test) => test.alert_rule_test);

  it('pass their unit tests', async () => {
    expect(await promtool(['test', 'rules', UNIT_TESTS])).toBeUndefined();
  });

  it.each(alerts)(
    'test $alert firing and silent, and explain it',
    ({ alert, annotations }: any) => {
      const own = checks.filter(({ alertname }) => alertname === alert);
      expect(new Set(own.map((check) => check.exp_alerts.length))).toEqual(new Set([0, 1]));
      expect(annotations.runbook).toBe(`docs/runbook.md#${alert.toLowerCase()}`);
      expect(read('docs/runbook.md')).toContain(`\n## ${alert}\n`);
    },
  );
});

describe('Compose', () => {
  const services = Object.entries<any>(readYaml('docker-compose.yml').services);
  const CONFIG = 'docker/prometheus/prometheus.yml';

  it('has Prometheus scrape every pod', async () => {
    const pods = services.filter(([name]) => name.startsWith('api-'));
    expect(await promtool(['check', 'config', CONFIG])).toBeUndefined();
    expect(readYaml(CONFIG).scrape_configs).toEqual([
      { job_name: 'catalog', static_configs: [{ targets: pods.map(([name]) => `${name}:9090`) }] },
    ]);
  });

  it('publishes ports on loopback only', () => {
    const ports = services.flatMap(([, service]) => service.ports ?? []);
    expect(new Set(ports.map((port) => port.split(':')[0]))).toEqual(new Set(['127.0.0.1']));
  });

  it("mounts nothing from the checkout, and gives each server's user its settings", () => {
    const volumes = services.flatMap(([, service]) => service.volumes ?? []);
    expect(volumes.filter((volume) => !/^\w+:/.test(volume))).toEqual([]);

    const stages = read('docker/configured.Dockerfile').split(/^FROM /m);
    // nginx reads its settings as root.
    for (const [name, owner] of [
      ['nginx', ''],
      ['prometheus', '--chown=65534 '],
      ['grafana', '--chown=472 '],
    ]) {
      const { target } = Object.fromEntries(services)[name!].build;
      const copies = stages
        .find((stage) => stage.includes(` AS ${target}\n`))!
        .match(/^COPY .*/gm)!;
      const sources = copies.flatMap((copy) =>
        copy.split(`COPY ${owner}`)[1]!.split(' ').slice(0, -1),
      );
      for (const source of sources) expect(read(`docker/${source}`)).not.toBe('');
    }
  });

  it('opens the dashboard with the hit ratio and the queries saved', async () => {
    const first = panels.filter(({ gridPos }) => gridPos.y === 0).slice(0, 2);
    expect(first.map(({ title }) => title)).toEqual(['Hit ratio', 'Queries saved']);

    const reads = Object.entries({ near: 60, redis: 10, stale: 5, miss: 20, error: 5 });
    const input_series = [
      ...reads.map(([result, count]) => ({
        series: `catalog_cache_requests_total{job="catalog", result="${result}"}`,
        values: `0+${count}x4`,
      })),
      { series: 'catalog_cache_rebuilds_total{job="catalog"}', values: '0+4x4' },
    ];
    const promql_expr_test = [0.75, 182].map((value, index) => ({
      expr: first[index].targets[0].expr.replaceAll('$__range', '2m'),
      eval_time: '4m',
      exp_samples: [{ value }],
    }));
    const tests = [{ interval: '1m', input_series, promql_expr_test }];
    expect(await promtoolOn(['test', 'rules'], { tests })).toBeUndefined();
  });

  it('gives the panels a provisioned data source and valid queries', async () => {
    const [{ uid }] = readYaml(
      'docker/grafana/provisioning/datasources/prometheus.yml',
    ).datasources;
    expect(new Set(panels.map(({ datasource }) => datasource.uid))).toEqual(new Set([uid]));

    const rules = panelQueries.map((expr, index) => ({
      record: `query_${index}`,
      expr: expr.replaceAll(/\$__(rate_interval|range)/g, '1m'),
    }));
    const complaints = await promtoolOn(['check', 'rules'], {
      groups: [{ name: 'panels', rules }],
    });
    expect(complaints).toBeUndefined();
  });
});

describe("a pod's scrape", () => {
  const servers = useServers();
  const app = useApp(servers);
  let series: string[];

  beforeAll(async () => {
    await stock(app);
    await app.admin.post('/sales').send(sale()).expect(200);
    await app.http.get('/trending').expect(200);
    // A scrape may go without Postgres's figures on a busy machine.
    series = await waitUntil(async () => {
      const metrics = await scrape(app);
      return metrics.has('catalog_newest_sale_age_seconds') ? [...metrics.keys()] : undefined;
    }, "a scrape with Postgres's figures");
  });

  it('satisfies promtool', async () => {
    const text = await (await fetch(app.metricsUrl)).text();
    expect(await promtool(['check', 'metrics'], text)).toBeUndefined();
  });

  it('has every metric and label that the dashboard and the alerts select', () => {
    const queries = [...panelQueries, ...alerts.map(({ expr }) => expr)].join('\n');
    const selectors = [...queries.matchAll(/(\w+)\{job="catalog"(.*?)\}/g)];
    // A metric that is named without the job would escape the check below.
    expect(queries).not.toMatch(/\b(catalog|http|process|nodejs)_\w+\b(?!\{job="catalog")/);

    const missing = selectors.filter(([, name, matchers]) => {
      // Prometheus adds `up` itself, and a status has no series until it has been sent.
      if (name === 'up') return false;
      const labels = matchers!.replace(/"50[03]"/, '"200"').match(/\w+="[^"]*"/g) ?? [];
      return !series.some(
        (each) => each.split('{')[0] === name && labels.every((label) => each.includes(label)),
      );
    });
    expect(missing.map(([selector]) => selector)).toEqual([]);
  });

  describe('shows what the alerts look for', () => {
    const until = (name: string, value: number) =>
      waitUntil(async () => (await scrape(app)).get(name) === value, `${name} to be ${value}`);

    it('when Redis refuses all scripts', async () => {
      await servers.redis.call('ACL', 'SETUSER', 'default', '-@scripting');
      await until('catalog_cache_redis_circuit_open', 1);
      expect(await servers.redis.call('PING')).toBe('PONG');
      await servers.redis.call('ACL', 'SETUSER', 'default', '+@all');
      await until('catalog_cache_redis_circuit_open', 0);
    });

    it('when Redis is full', async () => {
      const errors = () => total([app], /^catalog_cache_redis_errors_total/);
      const before = await errors();
      await servers.redis.call('CONFIG', 'SET', 'maxmemory', '1');
      let reads = 0;
      await waitUntil(async () => {
        await app.http.get(`/listings/unknown-${reads++}`).expect(404);
        return (await errors()) > before + 5;
      }, 'failed calls');
      expect((await scrape(app)).get('catalog_cache_redis_circuit_open')).toBe(0);
      await servers.redis.call('CONFIG', 'SET', 'maxmemory', '0');
    });

    it('when a table is locked, and when Postgres is down', async () => {
      const release = await hold(app.database, 'LOCK listings');
      expect((await scrape(app)).get('catalog_db_readable')).toBe(0);
      await release();
      await until('catalog_db_readable', 1);
      await servers.postgres.kill();
      await until('catalog_db_readable', 0);
    });
  });
});

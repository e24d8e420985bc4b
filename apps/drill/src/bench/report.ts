import { readFileSync } from 'node:fs';
import { availableParallelism, cpus, machine, totalmem, type } from 'node:os';
import { markdownTable } from 'markdown-table';
import type { Stack } from '../harness/stack.js';
import type { Options, Row } from './bench.js';
import { type Findings, medianOf, type Ratio } from './findings.js';
import { LIBRARY_PEERS } from './names.js';

const PACKAGES = [
  '@nestjs/core',
  'express',
  'fastify',
  '@fastify/compress',
  'ioredis',
  ...LIBRARY_PEERS,
  '@nestjs/cache-manager',
  '@keyv/redis',
];

const figure = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });

export async function describeSetting(stack: Stack, options: Options): Promise<string> {
  const { rounds, seconds, profile } = options;
  const { rows } = await stack.sql.query<{ server_version: string }>('SHOW server_version');
  const redis = /redis_version:(\S+)/.exec(await stack.redisClient.info('server'))?.[1];
  const memory = `${figure.format(totalmem() / 2 ** 30)} GB`;
  return paragraphs(
    `Hardware: ${availableParallelism()} cores of ${cpus()[0]?.model}, ${memory}, ${type()} ${machine()}. The load and all servers share them.`,
    `Versions: Node ${process.versions.node}, Postgres ${rows[0]?.server_version}, Redis ${redis}, ${PACKAGES.map(withVersion).join(', ')}.`,
    `Method: after a warm-up, the contenders alternate for ${rounds} rounds of ${seconds} s. Figures are medians, and a ratio is the median of the rounds' ratios.`,
    'Contenders: ours runs as shipped, with metrics on. On routes, the peers run on Nest with no metrics or logging, validate only where the row says so, cache the object that the handler returns, and are checked to send the same body. The limit is `node:http` replaying a finished buffer, or on Express a Nest route with no body.',
    ...(profile === undefined ? [] : ['Ours ran under the profiler, which slows it down.']),
  );
}

export function describeFindings(name: string, row: Row, { series, ratios }: Findings): string {
  const columns = Object.keys(Object.values(series)[0]![0]!);
  const lines = Object.entries(series).map(([contender, samples]) => [
    contender,
    ...columns.map((column) => figure.format(medianOf(samples, column))),
  ]);
  return paragraphs(
    `### ${name}: ${row.title}${row.scale > 0 ? ` (demo data at scale ${row.scale})` : ''}`,
    markdownTable([['', ...columns], ...lines], { align: ['l', ...columns.map(() => 'r')] }),
    ...(ratios.length > 0 ? [ratios.map(describeRatio).join('\n')] : []),
  );
}

export function isMissed({ value, atLeast = -Infinity, atMost = Infinity }: Ratio): boolean {
  return !(value >= atLeast && value <= atMost);
}

function describeRatio(ratio: Ratio): string {
  const { label, value, atLeast, atMost, aim } = ratio;
  const measured = `- ${label}: **${figure.format(value)}**`;
  if (atLeast === undefined && atMost === undefined) return measured;
  const target = atLeast === undefined ? `at most ${atMost}` : `at least ${atLeast}`;
  const verdict = `${measured}. Target ${target}: ${isMissed(ratio) ? '**missed**' : 'met'}.`;
  if (aim === undefined) return verdict;
  return `${verdict} Aim of ${aim}: ${value >= aim ? 'reached' : 'not reached'}.`;
}

function withVersion(name: string): string {
  const manifest = new URL(`../../../../node_modules/${name}/package.json`, import.meta.url);
  const { version } = JSON.parse(readFileSync(manifest, 'utf8')) as { version: string };
  return `${name} ${version}`;
}

function paragraphs(...texts: string[]): string {
  return `${texts.join('\n\n')}\n`;
}

import { readFileSync } from 'node:fs';
import { availableParallelism, cpus, machine, totalmem, type } from 'node:os';
import { execa } from 'execa';
import { ensureInstalled, pathOf, POSTGRES, REDIS, type SystemProgram } from '#local-stack';
import { LIBRARY_PEERS } from '../bench/names.js';

const PACKAGES = ['@nestjs/core', 'fastify', 'express', ...LIBRARY_PEERS, '@nestjs/cache-manager'];

/** What figures are measured on, as two sentences. */
export interface Setting {
  readonly hardware: string;
  readonly versions: string;
}

export async function readSetting(): Promise<Setting> {
  await ensureInstalled([POSTGRES, REDIS]);
  const memory = `${Math.round(totalmem() / 2 ** 30)} GB`;
  const servers = await Promise.all([POSTGRES, REDIS].map(programVersion));
  const versions = [`Node ${process.versions.node}`, ...servers, ...PACKAGES.map(packageVersion)];
  return {
    hardware: `Hardware: ${availableParallelism()} cores of ${cpus()[0]?.model}, ${memory}, ${type()} ${machine()}.`,
    versions: `Versions: ${versions.join(', ')}.`,
  };
}

async function programVersion(program: SystemProgram): Promise<string> {
  const { stdout } = await execa(pathOf(program), ['--version']);
  return `${program.name} ${/\d+(\.\d+)+/.exec(stdout)?.[0]}`;
}

function packageVersion(name: string): string {
  const manifest = new URL(`../../../../node_modules/${name}/package.json`, import.meta.url);
  const { version } = JSON.parse(readFileSync(manifest, 'utf8')) as { version: string };
  return `${name} ${version}`;
}

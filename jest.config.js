import { availableParallelism } from 'node:os';

/** @type {import('jest').Config} */
export default {
  roots: ['<rootDir>/apps', '<rootDir>/libs', '<rootDir>/test'],
  testMatch: ['**/*.spec.ts'],
  globalSetup: '<rootDir>/test/global-setup.js',
  testTimeout: 60_000,
  // Suites spend much of their time waiting for real servers and pods, which need the other cores.
  maxWorkers: Math.max(3, Math.floor(availableParallelism() / 2)),
  workerIdleMemoryLimit: '1GB',
  extensionsToTreatAsEsm: ['.ts'],
  moduleNameMapper: {
    '^#(cache|local-stack)$': '<rootDir>/libs/$1/src/index.ts',
    '^#cache/(.*)\\.js$': '<rootDir>/libs/cache/src/$1.ts',
    '^(\\.{1,2}/.*)\\.js$': '$1',
    '^\\./prom-client\\.cjs$': '<rootDir>/libs/cache/dist/metrics/prom-client.cjs',
  },
  transform: {
    '\\.[jt]s$': [
      '@swc/jest',
      {
        jsc: {
          target: 'es2023',
          parser: { syntax: 'typescript', decorators: true },
          transform: { legacyDecorator: true, decoratorMetadata: true },
        },
      },
    ],
  },
  // Below Node 24.9, Jest cannot load these three as Fastify's adapter imports them.
  transformIgnorePatterns: ['/node_modules/(?!.*(path-to-regexp|content-disposition|cookie)/)'],
};

import all from './jest.config.js';

/**
 * The specs that lie beside the code of the service and the libraries. A test stays out by having
 * "cluster" or "Sentinel" in its name, and a whole spec by being named `*.slow.spec.ts`.
 *
 * @type {import('jest').Config}
 */
export default {
  ...all,
  roots: ['<rootDir>/apps/catalog-api', '<rootDir>/libs'],
  testPathIgnorePatterns: ['\\.slow\\.spec\\.ts$'],
  testNamePattern: '^(?!.*(cluster|sentinel))',
  globalSetup: '<rootDir>/test/quick-setup.js',
};

import { runRaces } from './races.js';

it('finds no outdated read in a short race over three pods', async () => {
  const findings = await runRaces({ operations: 4000, seed: 1 });
  const figures = Object.fromEntries(findings.figures.map(({ label, value }) => [label, value]));
  expect(findings.broken()).toEqual([]);
  expect(figures.Reads).toBeGreaterThan(1000);
  expect(figures.Writes).toBeGreaterThan(20);
});

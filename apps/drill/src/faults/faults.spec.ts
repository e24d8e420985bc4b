import { Fleet } from './fleet.js';
import { SCENARIOS } from './scenarios.js';
import { SMALL } from './sizes.js';
import { soak } from './soak.js';

let fleet: Fleet;
beforeAll(async () => void (fleet = await Fleet.start(SMALL)));
afterAll(() => fleet.stop());

const scenarios = { ...SCENARIOS, soak: soak({ durationMs: 4000, seed: 1 }) };

it.each(Object.entries(scenarios))(
  'keeps its promises through %s',
  async (_, { play, shows }) => {
    const findings = await fleet.play(play);
    expect(findings.broken('always')).toEqual([]);
    expect(findings.figures.some(({ kind }) => kind === 'always')).toBe(true);
    expect(findings.figures.map(({ label }) => label)).toEqual(expect.arrayContaining(shows));
  },
  120_000,
);

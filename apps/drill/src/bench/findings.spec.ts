import { Findings } from '../figures/findings.js';
import { tabulate } from '../figures/figure.js';
import { leadOverPeers } from './findings.js';

const costs = (...values: number[]) => values.map((cost) => ({ cost }));

it('holds only the best peer to the target, by the median of the rounds, and shows a miss in bold', () => {
  const series = { ours: costs(10, 20, 10), slow: costs(40, 80, 40), fast: costs(15, 30, 90) };
  const leads = leadOverPeers(series, 'cost', ['slow', 'fast'], { atLeast: 2 });
  expect(tabulate(leads).replaceAll(/ +/g, ' ').split('\n').slice(2)).toEqual([
    '| cost, fast ÷ ours | **1.5** | ≥ 2 |',
    '| cost, slow ÷ ours | 4 | |',
  ]);
});

it("counts as broken what misses its target or could not be measured, but not the machine's delay", () => {
  const findings = new Findings();
  findings.note('Reads', 12_345);
  findings.inTime('Recovery', 120, 100, 30);
  findings.none('Failed', ['one']);
  findings.atMost('MB', NaN, 5);
  expect(findings.broken()).toEqual(['Failed: 1, not 0', 'MB: NaN, not ≤ 5']);
});

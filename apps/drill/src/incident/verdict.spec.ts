import { peakOfIdentical } from './aggregates.js';
import { judge } from './verdict.js';

const hit = { status: 200, latencyMs: 2, cacheStatus: 'StampedeCache; hit; ttl=-1; detail=stale' };
const run = (start, end, windowHours = 168) => ({ start, end, windowHours });
const rebuild = (start, hours = 168) => [run(start, start + 300, hours)];
const hitsAnd = (...others) => [...Array(50).fill(hit), ...others.map((o) => ({ ...hit, ...o }))];

function broken(changes) {
  const sound = { stage: 'shipped', event: 'DEL', samples: hitsAnd(), aggregates: rebuild(0) };
  return judge([{ ...sound, ...changes }], 5000).broken();
}

it('passes one rebuild behind quick hits', () => {
  expect(broken({})).toEqual([]);
});

it.each([
  ['failed requests: 1', { samples: hitsAnd({ status: 503 }) }],
  ['failed requests: 1', { samples: hitsAnd({ status: 0 }) }],
  ['waited for a rebuild: 1', { samples: hitsAnd({ cacheStatus: 'StampedeCache; fwd=miss' }) }],
  ['p99, ms: 121', { samples: hitsAnd({ latencyMs: 121 }, { latencyMs: 121 }) }],
  ['no cause: 1', { aggregates: [...rebuild(0), ...rebuild(4000)] }],
  ['no cause: 1', { aggregates: [...rebuild(0), ...rebuild(0, 24)] }],
  ['rebuilds of the home page: 0', { aggregates: [] }],
])('reports "%s", for the shipped stage only', (text, changes) => {
  expect(broken(changes)).toEqual([expect.stringContaining(text)]);
  expect(broken({ ...changes, stage: 'lock' })).toEqual([]);
});

it('allows each key one rebuild for each natural expiry', () => {
  const event = 'natural expiries';
  const aggregates = [rebuild(0), rebuild(100, 720), rebuild(4000), rebuild(4100, 720)].flat();
  expect(broken({ event, aggregates })).toEqual([]);
  for (const repeat of [run(4100, 4400), run(5000, 5300)]) {
    expect(broken({ event, aggregates: [...aggregates, repeat] })).toEqual([
      'natural expiries: aggregates with no cause: 1, not 0',
    ]);
  }
});

it('takes the peak among overlapping runs of one window', () => {
  const others = [run(0, 30, 24)];
  expect(peakOfIdentical([run(0, 9), run(5, 20), run(9, 30), ...others])).toBe(2);
});

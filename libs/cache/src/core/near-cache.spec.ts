import { ManualClock } from '../testing/manual-clock.js';
import { Content } from './entry.js';
import { NearCache } from './near-cache.js';
import { resolvePolicy } from './policy.js';

const NOW = 5000;

test.each([{ fresh: '1m' }, { fresh: '1m', staleUntil: '1h' }] as const)(
  'under %j, a copy with 100 ms of life left is trusted no longer than that',
  (options) => {
    const policy = resolvePolicy('profile', options);
    const near = new NearCache(policy, new Set(), new ManualClock(NOW));
    const content = Content.of('load', 'value', { toJson: JSON.stringify, assertReadable() {} });
    const end = NOW + 100;
    near.set(
      { space: { name: 'profile', prefix: 'profile', policy }, id: 'id', tags: [] },
      {
        content,
        builtAt: 0,
        freshUntil: end,
        expiresAt: end,
        buildMs: 1,
        stamps: undefined,
        isShared: true,
      },
      { at: NOW, tick: near.tick(), trustLimit: Infinity },
    );
    expect(near.get('id')).toMatchObject({ recheckAt: end, trustedUntil: end });
  },
);

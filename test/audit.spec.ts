import { waitUntil } from '#local-stack';
import { answers, cacheOn, useFleet } from './support/fleet.js';
import { total } from './support/metrics.js';
import { stock } from './support/records.js';
import { useServers } from './support/servers.js';

const MUG = '/listings/mug';
const fleet = useFleet(useServers());
const counted = (name: string) => total(fleet.pods, new RegExp(`^catalog_audit_${name}_total`));

beforeAll(() => stock(fleet.writer));

it('takes no write whose invalidation is on its way for a mismatch', async () => {
  const writing = { on: true };
  const writes = (async () => {
    // Another program's writes, which the pods deliver only at their next poll.
    for (let price = 1; writing.on; price++) {
      await fleet.database.query('UPDATE listings SET price_cents = $1', [price]);
      await answers(fleet.pods, MUG);
    }
  })();
  await waitUntil(async () => (await counted('checks')) >= 4, 'four checks');
  writing.on = false;
  await writes;
  expect(await counted('mismatches')).toBe(0);
});

it('finds an update that fired no trigger, and repairs it', async () => {
  await fleet.writer.admin.patch(MUG).send({ priceCents: 100 }).expect(200);
  await cacheOn(fleet.pods, MUG);
  await fleet.database.query('ALTER TABLE listings DISABLE TRIGGER USER');
  await fleet.database.query('UPDATE listings SET price_cents = 7');
  const isRepaired = async () =>
    (await answers(fleet.pods, MUG)).every((each) => each.priceCents === 7);
  await waitUntil(isRepaired, 'the repair');
  expect(await counted('mismatches')).toBeGreaterThanOrEqual(1);
});

import fc from 'fast-check';
import type { Queryable } from '../../database/database.js';
import { HOUR, type Marketplace, WINDOW_LENGTH } from './reference-ranking.js';

/** Bytewise, these are not in the order that a locale would give them. */
const KEYS = ['a', 'B', '_c', '-d', '10', '9', 'Z', 'a-b', 'ab'];

const edges = [0, ...Object.values(WINDOW_LENGTH).flatMap((length) => [length, 2 * length])];
const age = fc.oneof(
  fc.constantFrom(...edges.flatMap((edge) => [edge - 1, edge, edge + 1])),
  fc.integer({ min: -5, max: 50 }).map((hours) => hours * HOUR),
  fc.integer({ min: -2, max: 70 }).map((days) => days * 24 * HOUR + 7),
);
const mostly = <T>(usual: T, rare: T) => fc.constantFrom(usual, usual, usual, rare);
const text = fc.string({ unit: 'grapheme', maxLength: 5 });

/** Small marketplaces that are dense in window edges, ties and rows that must not count. */
export const marketplaces: fc.Arbitrary<Marketplace> = fc
  .record({
    slugs: fc.shuffledSubarray(KEYS, { minLength: 1, maxLength: 5 }),
    ids: fc.shuffledSubarray(KEYS, { minLength: 1 }),
  })
  .chain(({ slugs, ids }) => {
    const listing = fc.constantFrom(...ids);
    const category = fc.constantFrom(...slugs);
    const status = mostly('active', 'archived');
    const quantity = fc.integer({ min: 1 });
    const buyer = fc.constantFrom(null, null, 'one', 'other');
    const rating = fc.integer({ min: 1, max: 5 });
    return fc.record({
      categories: fc.tuple(
        ...slugs.map((slug) =>
          fc.record({ slug: fc.constant(slug), name: text, trending: mostly(true, false) }),
        ),
      ),
      listings: fc.tuple(
        ...ids.map((id) =>
          fc.record({
            id: fc.constant(id),
            category,
            title: text,
            status,
            trending: mostly(true, false),
          }),
        ),
      ),
      sales: fc.array(fc.record({ listing, quantity, age, buyer }), { maxLength: 80, size: 'max' }),
      reviews: fc.array(fc.record({ listing, rating, age }), { maxLength: 30, size: 'max' }),
    });
  });

/** Writes the marketplace, dated from the transaction's `now()`. */
export async function insertMarketplace(tx: Queryable, market: Marketplace) {
  const at = `now() - (age || ' microseconds')::interval`;
  const id = 'row_number() OVER ()';
  const statements = {
    categories: `SELECT * FROM json_to_recordset($1) AS t (slug text, name text, trending boolean)`,
    listings: `SELECT id, 'shop', category, title, 100, 1, status, '{}', coalesce(trending, true)
      FROM json_to_recordset($1) AS t (id text, category text, title text, status text, trending boolean)`,
    sales: `SELECT ${id}, listing, quantity, ${at}, buyer
      FROM json_to_recordset($1) AS t (listing text, quantity integer, age bigint, buyer text)`,
    reviews: `SELECT ${id}, listing, rating, ${at}
      FROM json_to_recordset($1) AS t (listing text, rating integer, age bigint)`,
  };
  await tx.query(`INSERT INTO sellers (id, name) VALUES ('shop', 'Shop')`);
  for (const [table, select] of Object.entries(statements)) {
    const rows = market[table as keyof Marketplace];
    await tx.query(`INSERT INTO ${table} ${select}`, [JSON.stringify(rows)]);
  }
}

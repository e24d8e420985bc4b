import type pg from 'pg';

/** Splits each of the demo's categories into equal parts, until at least so many are ranked. */
export async function splitCategories(sql: pg.Pool, wanted: number): Promise<void> {
  const { rows } = await sql.query<{ parts: number }>(
    'SELECT ceil($1::numeric / count(*))::integer AS parts FROM categories WHERE trending',
    [wanted],
  );
  const { parts } = rows[0]!;
  if (parts <= 1) return;
  await sql.query(`
    INSERT INTO categories (slug, name, trending, attributes)
    SELECT slug || '-' || part, name || ' ' || part, trending, attributes
    FROM categories, generate_series(1, ${parts - 1}) AS part;
    UPDATE listings SET category = category || '-' || abs(hashtext(id) % ${parts})
    WHERE hashtext(id) % ${parts} <> 0`);
  await sql.query('VACUUM ANALYZE categories, listings');
}

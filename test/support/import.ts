import { Readable } from 'node:stream';
import { Database } from '../../apps/catalog-api/src/database/database.js';
import { importCsv } from '../../apps/catalog-api/src/import/import.js';
import { migratedDatabase, type Servers } from './servers.js';

export const SALES = 'id,listing_id,quantity,sold_at';
export const LISTINGS = 'id,seller_id,category,title,price_cents,stock';

/** A database that holds only the listing `mug`, by `kiln` in `ceramics`, as each test starts. */
export function useImporter(servers: Servers) {
  const importer = {
    url: '',
    database: undefined as unknown as Database,
    notes: [] as string[],
    /** Takes a text, bytes, or chunks of bytes. */
    run: (table, file, options = {}) => {
      const isWhole = typeof file === 'string' || file instanceof Uint8Array;
      return importCsv(
        importer.database,
        table,
        Readable.from(isWhole ? [Buffer.from(file)] : file),
        options,
        { note: (note) => importer.notes.push(note), progress() {}, committing() {} },
      );
    },
    /** The number of rows imported. */
    load: async (table, file, options = {}) => (await importer.run(table, file, options)).rows,
    /** The message that the import fails with. */
    refusal: (table, file, options = {}) =>
      importer.load(table, file, options).then(
        (count) => `imported ${count}`,
        (error) => error.message,
      ),
    rows: (table) =>
      importer.database.query<Record<string, unknown>>(`SELECT * FROM ${table} ORDER BY 1`),
  };
  beforeAll(async () => {
    importer.url = await migratedDatabase(servers);
    importer.database = new Database({ url: importer.url, poolMax: 6 });
    servers.dependants.add(() => importer.database.close());
  });
  beforeEach(async () => {
    importer.notes.length = 0;
    for (const sql of [
      ...['sales', 'reviews', 'listings', 'sellers', 'categories'].map((t) => `DELETE FROM ${t}`),
      "INSERT INTO categories VALUES ('ceramics', 'Ceramics')",
      "INSERT INTO sellers VALUES ('kiln', 'Kiln Works', 'Stoneware')",
      "INSERT INTO listings VALUES ('mug', 'kiln', 'ceramics', 'Mug', 2400, 12)",
      'DELETE FROM cache_outbox',
    ]) {
      await importer.database.query(sql);
    }
  });
  return importer;
}

/** Rows of sales with the ids `s-0` and up. */
export function manySales(count: number) {
  return Array.from({ length: count }, (_, at) => `s-${at},mug,1,2025-01-31T09:30:00Z\n`).join('');
}

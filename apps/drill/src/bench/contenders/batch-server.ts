// Reads listings from Postgres in batches, through one cache. HTTP only starts a turn and reports it.
import { Redis } from 'ioredis';
import pg from 'pg';
import { Registry } from 'prom-client';
import { createCache, defineCache, registerMetrics } from '#cache';
import { BY_HAND, type LibraryPeer, OURS } from '../names.js';
import { repeatFor } from '../timing.js';
import { PEER_CACHES } from './peers.js';
import { HOST, PORT, readSetup, REDIS_URL } from './process.js';
import { serveTurns } from './turns.js';

export interface BatchSetup {
  readonly contender: LibraryPeer | typeof OURS | typeof BY_HAND;
  readonly size: number;
  /** Whether each batch has new keys. Otherwise all are hits in Redis. */
  readonly isCold: boolean;
}

type Row = { id: string } | undefined;
type ReadMany = (keys: string[]) => Promise<unknown[]>;

const SELECT = 'SELECT id, seller_id, title, price_cents, stock, status FROM listings';

const { contender, size, isCold } = readSetup<BatchSetup>();
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 10 });
const { rows: listings } = await pool.query<{ id: string }>(`${SELECT} LIMIT ${size}`);
let calls = 0;
let loaded = 0;

/** A key is a listing's id after a prefix, which makes it new. */
const idOf = (key: string): string => key.slice(key.indexOf('_') + 1);

async function loadOne(key: string): Promise<Row> {
  loaded++;
  const query = { name: 'one', text: `${SELECT} WHERE id = $1`, values: [idOf(key)] };
  return (await pool.query<NonNullable<Row>>(query)).rows[0];
}

async function loadMany(keys: string[]): Promise<Row[]> {
  loaded += keys.length;
  const query = { name: 'many', text: `${SELECT} WHERE id = ANY ($1)`, values: [keys.map(idOf)] };
  const { rows } = await pool.query<NonNullable<Row>>(query);
  const byId = new Map(rows.map((row) => [row.id, row]));
  return keys.map((key) => byId.get(idOf(key)));
}

/** No lock, no fence and no expiry. */
function byHand(): ReadMany {
  const redis = new Redis(REDIS_URL);
  return async (keys) => {
    const texts = await redis.mget(keys);
    const missing = keys.filter((_, index) => texts[index] === null);
    const rows = missing.length > 0 ? await loadMany(missing) : [];
    if (rows.length > 0) await redis.mset(missing.flatMap((k, i) => [k, JSON.stringify(rows[i])]));
    let next = 0;
    return texts.map((text): unknown => (text === null ? rows[next++] : JSON.parse(text)));
  };
}

async function connect(): Promise<ReadMany> {
  if (contender === BY_HAND) return byHand();
  if (contender !== OURS) {
    const { read } = PEER_CACHES[contender]('redis', loadOne);
    return (keys) => Promise.all(keys.map(read));
  }
  const definition = defineCache<string>({
    name: 'row',
    key: (k) => [k],
    fresh: '1h',
    near: false,
  });
  const cache = createCache({ redis: REDIS_URL });
  registerMetrics(cache, { registry: new Registry() });
  await cache.open();
  return (keys) => cache.getOrLoadMany(definition, keys, loadMany);
}

const readMany = await connect();

async function readBatch(): Promise<void> {
  const prefix = `${process.pid}-${isCold ? calls : 0}_`;
  calls++;
  const rows = (await readMany(listings.map(({ id }) => prefix + id))) as Row[];
  const isRight = listings.every(({ id }, index) => rows[index]?.id === id);
  if (!isRight) throw new Error(`${contender} gave other rows`);
}

await readBatch();
await serveTurns(async (seconds) => {
  const before = { calls, loaded };
  await repeatFor(seconds, readBatch);
  const [batches, rows] = [calls - before.calls, loaded - before.loaded];
  if (rows === (isCold ? batches * size : 0)) return batches;
  throw new Error(`${contender} loaded ${rows} rows in ${batches} batches`);
}).listen({ port: PORT, host: HOST });

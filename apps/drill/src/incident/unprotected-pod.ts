// A pod with the service's pool and ranking but not its cache. `startUnprotectedPods` runs it.
import { createServer, type ServerResponse } from 'node:http';
import { Redis } from 'ioredis';
import { Database, type Queryable } from '#catalog/database/database.js';
import { TrendingRepository } from '#catalog/trending/trending.repository.js';
import { defences } from './defences.js';
import { type Defence, HOME_WINDOW_HOURS } from './stages.js';

const LOAD_TIMEOUT_MS = 30_000;
const HOME_PAGE_ROWS = 20;
const WINDOW = { hours: HOME_WINDOW_HOURS };

const { DATABASE_URL, DB_POOL_MAX, REDIS_URL, FRESH_MS, PORT } = process.env;
const database = new Database({ url: DATABASE_URL!, poolMax: Number(DB_POOL_MAX) });

/** The service's own aggregate, with no lock before it. Each saves into a table of its own. */
function load(): Promise<string> {
  const rank = async (tx: Queryable): Promise<string> => {
    const rankings = new TrendingRepository(tx);
    await tx.query('CREATE TEMPORARY TABLE rankings (LIKE rankings) ON COMMIT DROP');
    await rankings.pass(WINDOW);
    const { ranking } = await rankings.lookUp(WINDOW);
    return JSON.stringify({ categories: ranking!.slice(0, HOME_PAGE_ROWS) });
  };
  return database.transaction(rank, { timeoutMs: LOAD_TIMEOUT_MS });
}

const reads = defences(new Redis(REDIS_URL!), load, Number(FRESH_MS));

async function answer(defence: Defence, response: ServerResponse): Promise<void> {
  const { body, missed } = await reads[defence]();
  response.setHeader('content-type', 'application/json');
  response.setHeader('cache-status', missed ? 'Drill; fwd=miss' : 'Drill; hit').end(body);
}

createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url!, 'http://pod');
  if (pathname !== '/trending') {
    response.writeHead(pathname === '/health/ready' ? 200 : 404).end();
    return;
  }
  const defence = (searchParams.get('defence') ?? 'cache-aside') as Defence;
  answer(defence, response).catch(() => response.writeHead(503).end());
}).listen(Number(PORT), '127.0.0.1');

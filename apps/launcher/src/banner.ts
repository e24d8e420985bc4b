import { DEFAULT_NAMESPACE } from '#catalog/settings/variables.js';
import { defaultAmong } from '#catalog/settings/windows.js';
import { trendingKey } from '#catalog/trending/trending.caches.js';
import type { SECRETS, Settings } from './settings.js';

type Secret = (typeof SECRETS)[number];

interface Running {
  settings: Settings;
  /** What the service was started with. */
  env: Record<Secret, string> & { CACHE_NAMESPACE?: string };
  apiUrl: string;
  metricsUrl: string;
}

/** Shows the secrets that were generated, and never one that the user gave. */
export function banner({ settings, env, apiUrl, metricsUrl }: Running): string {
  const shown = (name: Secret): string => (settings[name] ? `as set in ${name}` : env[name]);
  const redisUrl = settings.REDIS_URL ? '"$REDIS_URL"' : env.REDIS_URL;
  const namespace = env.CACHE_NAMESPACE ?? settings.CACHE_NAMESPACE ?? DEFAULT_NAMESPACE;
  const key = trendingKey(namespace, { window: defaultAmong(settings.TRENDING_WINDOWS).name });
  const rows = {
    'Home page': `${apiUrl}/`,
    Trending: `${apiUrl}/trending`,
    'API docs': `${apiUrl}/docs`,
    Metrics: `${metricsUrl}/metrics`,
    'Admin token': shown('ADMIN_TOKEN'),
    Postgres: shown('DATABASE_URL'),
    Redis: shown('REDIS_URL'),
    ...(env.CACHE_NAMESPACE && { Namespace: env.CACHE_NAMESPACE }),
  };
  return [
    '',
    'The catalog is ready.',
    '',
    ...Object.entries(rows).map(([label, value]) => `  ${label.padEnd(13)}${value}`),
    '',
    'Drop the key, and watch the home page rebuild its ranking:',
    `  redis-cli -u ${redisUrl} DEL ${key}`,
    '',
    ...(settings.DATABASE_URL
      ? []
      : ['Data is kept in .data; "npm start -- --reset" starts afresh.']),
    'Ctrl-C stops everything.',
    '',
  ].join('\n');
}

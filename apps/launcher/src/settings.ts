import { z } from 'zod';
import { parseEnvironment, readEnvironment } from '#catalog/settings/environment.js';
import { addressVariables } from '#catalog/settings/variables.js';
import { DEFAULT_WINDOWS, windowList } from '#catalog/settings/windows.js';
import { MADE_VALUES } from './local-data.js';

/** Only what the launcher acts on. The service reads and checks the rest by itself. */
const schema = addressVariables.safeExtend({
  DATABASE_URL: z.string().optional(),
  REDIS_URL: z.string().optional(),
  ADMIN_TOKEN: z.string().optional(),
  CACHE_NAMESPACE: z.string().optional(),
  TRENDING_WINDOWS: windowList.prefault(DEFAULT_WINDOWS),
  DEMO_DATA: z.stringbool('must be true or false').default(true),
});

/** The launcher makes each of these that the user does not give. */
export const SECRETS = ['ADMIN_TOKEN', 'DATABASE_URL', 'REDIS_URL'] as const;

export type Settings = z.infer<typeof schema>;

export function readSettings(): Settings {
  const made = process.env[MADE_VALUES]?.split(' ') ?? [];
  const given = Object.entries(process.env).filter(([, value]) => !made.includes(value!));
  return parseEnvironment(schema, readEnvironment(Object.fromEntries(given)));
}

import { z } from 'zod';
import { parseEnvironment, readEnvironment } from '#catalog/settings/environment.js';
import { addressVariables } from '#catalog/settings/variables.js';

/** Only what the launcher acts on. The service reads and checks the rest by itself. */
const schema = addressVariables.safeExtend({
  DATABASE_URL: z.string().optional(),
  REDIS_URL: z.string().optional(),
  ADMIN_TOKEN: z.string().optional(),
  CACHE_NAMESPACE: z.string().optional(),
  DEMO_DATA: z.stringbool('must be true or false').default(true),
});

export type Settings = z.infer<typeof schema>;

export function readSettings(): Settings {
  return parseEnvironment(schema, readEnvironment());
}

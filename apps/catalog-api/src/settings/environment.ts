import { existsSync, readFileSync } from 'node:fs';
import { parse } from 'dotenv';
import type { z } from 'zod';

export type Environment = Readonly<Record<string, string | undefined>>;

/** The process's variables over those of `.env`. Values are trimmed, and an empty one is unset. */
export function readEnvironment(variables: Environment = process.env, file = '.env'): Environment {
  const entries = [...Object.entries(readDotenv(file)), ...Object.entries(variables)];
  return Object.fromEntries(
    entries.map(([name, value]) => [name, value?.trim()] as const).filter(([, value]) => value),
  );
}

/** Throws an error that names every bad variable and its reason. */
export function parseEnvironment<Values>(
  schema: z.ZodType<Values>,
  environment: Environment,
): Values {
  const result = schema.safeParse(environment);
  if (result.success) return result.data;
  const reasons = result.error.issues.map(({ path, message }) => `${String(path[0])} ${message}`);
  throw new Error(['Bad settings:', ...new Set(reasons)].join('\n  '));
}

function readDotenv(file: string): Environment {
  if (!existsSync(file)) return {};
  try {
    return parse(new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file)));
  } catch (cause) {
    throw new Error(`${file} cannot be read as UTF-8 text: ${(cause as Error).message}`, { cause });
  }
}

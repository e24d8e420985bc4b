import ms from 'ms';
import pg from 'pg';
import { z } from 'zod';
import type { Duration } from '#cache';
import { DEFAULT_WINDOWS, windowList } from './windows.js';

// No message here quotes a value: URLs and tokens are secrets.

export const DEFAULT_NAMESPACE = 'catalog';

/** A timer of 2^31 ms or more fires at once. */
const LONGEST_DURATION = '24d';

const required = z.string('is required');

function wholeNumber(min: number, max: number): z.ZodType<number, string> {
  const isInRange = (text: string): boolean => /^\d+$/.test(text) && +text >= min && +text <= max;
  return z
    .string()
    .refine(isInRange, `must be a whole number from ${min} to ${max}`)
    .transform(Number);
}

function listOf(item: z.ZodType<string, string>): z.ZodType<string[], string> {
  return z
    .string()
    .transform((text) => text.split(',').flatMap((part) => part.trim() || []))
    .pipe(z.array(item));
}

const port = wholeNumber(0, 65_535);

const duration = z
  .custom<Duration>(
    (text) => typeof text === 'string' && /[a-z]$/i.test(text) && ms(text as Duration) >= 1,
    'must be a positive duration with a unit, such as 500ms, 5s, 10m or 1h',
  )
  .refine((text) => ms(text) <= ms(LONGEST_DURATION), `must be at most ${LONGEST_DURATION}`);

const token = z
  .string()
  .min(16, 'must have 16 characters or more in each token')
  .regex(/^[!-~]*$/, 'must be printable ASCII without spaces, with commas between tokens');

/** Browsers send an origin in lower case, without a default port or a final slash. */
const origin = z
  .string()
  .refine(
    (text) => text === '*' || (/^https?:\/\/[^\s/?#@*]+\/?$/i.test(text) && URL.canParse(text)),
    'must be * or origins without a path, such as https://shop.example, with commas between them',
  )
  .transform((text) => (text === '*' ? text : new URL(text).origin));

const databaseUrl = required
  .regex(/^postgres(ql)?:\/\//i, { error: 'must start with postgres://', abort: true })
  .superRefine((connectionString, context) => {
    try {
      // Parses the URL and reads any certificate that it names, without connecting.
      new pg.Client({ connectionString });
    } catch (error) {
      const hint = 'Percent-encode any / ? # or % in the password';
      context.addIssue(`cannot be used (${(error as Error).message}). ${hint}`);
    }
  });

export const databaseVariables = z.object({ DATABASE_URL: databaseUrl });

/** Where the service listens. */
export const addressVariables = z
  .object({
    HOST: z.string().default('127.0.0.1'),
    PORT: port.default(3000),
    METRICS_PORT: port.default(9090),
  })
  .refine(({ PORT, METRICS_PORT }) => PORT === 0 || PORT !== METRICS_PORT, {
    path: ['METRICS_PORT'],
    error: 'must differ from PORT',
  });

export const variables = addressVariables
  .safeExtend({
    DATABASE_URL: databaseUrl,
    REDIS_URL: required.regex(
      /^rediss?(\+(cluster|sentinel))?:\/\//i,
      'must start with redis://, rediss://, redis+cluster:// or redis+sentinel://',
    ),
    ADMIN_TOKEN: listOf(token).default([]),
    DB_POOL_MAX: wholeNumber(1, 1000).default(10),
    TRENDING_WINDOWS: windowList.prefault(DEFAULT_WINDOWS),
    TRENDING_FRESH: duration.default('10m'),
    TRENDING_STALE_UNTIL: duration.default('1h'),
    TRENDING_LOAD_TIMEOUT: duration.default('30s'),
    CACHE_NAMESPACE: z
      .string()
      .regex(/^[\w.-]{1,64}$/, 'must be 1 to 64 of A-Z a-z 0-9 _ . -')
      .default(DEFAULT_NAMESPACE),
    SHUTDOWN_DELAY: duration.default('2s'),
    CORS_ORIGINS: listOf(origin).default([]),
  })
  .refine((values) => ms(values.TRENDING_STALE_UNTIL) >= ms(values.TRENDING_FRESH), {
    path: ['TRENDING_STALE_UNTIL'],
    error: 'must not be shorter than TRENDING_FRESH',
  })
  .refine(
    (values) =>
      values.TRENDING_WINDOWS.every(
        ({ freshMs = 0 }) => freshMs <= ms(values.TRENDING_STALE_UNTIL),
      ),
    {
      path: ['TRENDING_WINDOWS'],
      error: 'must have no fresh time over TRENDING_STALE_UNTIL',
    },
  );

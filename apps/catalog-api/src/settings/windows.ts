import ms from 'ms';
import { z } from 'zod';
import type { Duration } from '#cache';

/** How far back a ranking counts. */
export interface TrendingWindow {
  /** As requests spell it, such as `7d`. */
  readonly name: string;
  readonly hours: number;
  readonly freshMs: number;
}

export const DEFAULT_WINDOWS = '24h,7d,30d';
/** The home page's window, wherever it is kept. */
export const USUAL_WINDOW = '7d';

/** Each costs an aggregate for every fresh time, and only three run at once. */
const MOST_WINDOWS = 8;
const LONGEST_HOURS = 366 * 24;

const FORM = /^([1-9]\d*)\s*([hd])\s*(?:@\s*(.*[a-z]))?$/;
const ADVICE = 'must list whole hours or days, each with an optional fresh time, as in 1h@30s,7d';

/** A window as it is written, where the fresh time may be left out. */
type Listed = Omit<TrendingWindow, 'freshMs'> & { readonly freshMs: number | undefined };

function parse(text: string): Listed | undefined {
  const [, count, unit, fresh] = FORM.exec(text) ?? [];
  const freshMs = fresh === undefined ? undefined : (ms(fresh as Duration) ?? 0);
  if (count === undefined || (freshMs ?? 1) <= 0) return undefined;
  return { name: count + unit!, hours: Number(count) * (unit === 'd' ? 24 : 1), freshMs };
}

export const windowList: z.ZodType<Listed[], string> = z
  .string()
  .transform((text) =>
    text
      .toLowerCase()
      .split(/[,;]/)
      .flatMap((part) => part.trim() || [])
      .map(parse),
  )
  .pipe(z.array(z.custom<Listed>((window) => window !== undefined, ADVICE)))
  .refine((all) => all.length > 0, ADVICE)
  .refine((all) => all.length <= MOST_WINDOWS, `must list at most ${MOST_WINDOWS} windows`)
  .refine(
    (all) => all.every(({ hours }) => hours <= LONGEST_HOURS),
    'must list no window over 366d',
  )
  .refine(
    (all) => all.every(({ freshMs = Infinity }) => freshMs >= ms('1s')),
    'must have no fresh time below a second',
  )
  .refine(
    (all) => new Set(all.map(({ hours }) => hours)).size === all.length,
    'must not list two windows of one length, such as 24h and 1d',
  );

export function defaultAmong<Window extends { name: string }>(windows: readonly Window[]): Window {
  return windows.find(({ name }) => name === USUAL_WINDOW) ?? windows[0]!;
}

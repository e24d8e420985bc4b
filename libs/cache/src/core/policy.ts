import ms, { type StringValue } from 'ms';
import { LONGEST_TIMER, MAY_BE_STALE_TRUST, NEVER_STALE_TRUST } from './timing.js';

/** A length of time with its unit, such as `'500ms'`, `'10m'` or `'1h'`. */
export type Duration = Exclude<StringValue, `${number}`>;

export interface PolicyOptions {
  /** How long a value is served without a rebuild, give or take 10%. */
  readonly fresh: Duration;
  /**
   * Lets a value be served after its fresh time, while it is rebuilt or its source is down, until
   * it is this old. Left out, a value is never served stale.
   */
  readonly staleUntil?: Duration;
  /** With `staleUntil`: a read waits this long for the fresh value before it takes the stale one. */
  readonly softTimeout?: Duration;
  /**
   * `false` trusts no copy in the process, so that every read asks Redis. Without `staleUntil` this
   * makes reads strict: one that starts after `invalidate` has returned, on any pod, sees the write.
   */
  readonly near?: boolean;
  /** The most memory that this definition's copies take in one process. Default 16 MB. */
  readonly nearBytes?: number;
  /** How long "not found" is remembered. Default 5 s, or `fresh` if that is shorter. */
  readonly notFoundFor?: Duration;
  /** A load that takes longer has failed, and its signal is aborted. Default 30 s. */
  readonly loadTimeout?: Duration;
  /** A caller who has waited this long is turned away. Default: twice `loadTimeout`, and 5 s more. */
  readonly maxWait?: Duration;
  /** A value whose JSON is larger is not stored, since it would hold up Redis. Default 8 MB. */
  readonly maxValueBytes?: number;
  /** How many of this definition's loads run at once in the whole fleet. Default: no such cap. */
  readonly maxFleetLoads?: number;
  /** The arguments of the entries that are rebuilt before they turn stale, with or without traffic. */
  readonly warm?: readonly unknown[];
}

/** `PolicyOptions` with the defaults filled in. Times are milliseconds. */
export interface Policy {
  readonly fresh: number;
  readonly staleUntil: number | undefined;
  readonly servesStale: boolean;
  readonly softTimeout: number;
  readonly near: boolean;
  readonly nearBytes: number;
  readonly nearTrust: number;
  readonly notFoundFor: number;
  readonly loadTimeout: number;
  readonly maxWait: number;
  readonly maxValueBytes: number;
  readonly maxFleetLoads: number;
  readonly warm: readonly unknown[];
}

/** A running load may have to end, or its dead holder's lock to lapse, before the caller's begins. */
export function longestWait(loadTimeout: number): number {
  return 2 * loadTimeout + 5000;
}

/** Milliseconds, or NaN for anything but text with a unit. */
export function parseDuration(text: Duration): number {
  const hasUnit = typeof text === 'string' && Number.isNaN(Number(text));
  return hasUnit ? (ms(text) ?? Number.NaN) : Number.NaN;
}

export function resolvePolicy(name: string, options: PolicyOptions): Policy {
  const millis = (option: string, text: Duration): number => {
    const parsed = Math.round(parseDuration(text));
    if (parsed >= 1) return parsed;
    throw new TypeError(
      `Cache "${name}": ${option} must be a duration such as "500ms" or "10m", not ${JSON.stringify(text)}.`,
    );
  };

  const count = (option: string, value: number): number => {
    if (value >= 1 && Math.floor(value) === value) return value;
    throw new TypeError(`Cache "${name}": ${option} must be a whole number from 1, not ${value}.`);
  };

  const fresh = millis('fresh', options.fresh);
  const loadTimeout = millis('loadTimeout', options.loadTimeout ?? '30s');
  const { near = true, maxWait } = options;
  const servesStale = options.staleUntil !== undefined;
  const staleUntil = servesStale ? millis('staleUntil', options.staleUntil) : undefined;
  if (staleUntil !== undefined && staleUntil < fresh) {
    throw new TypeError(
      `Cache "${name}": staleUntil counts from the build, so it cannot be shorter than fresh.`,
    );
  }
  if (loadTimeout > LONGEST_TIMER) {
    throw new TypeError(`Cache "${name}": loadTimeout can be 24 days at most.`);
  }
  if (options.softTimeout !== undefined && !servesStale) {
    throw new TypeError(
      `Cache "${name}": softTimeout falls back on a stale value. Add staleUntil.`,
    );
  }
  return {
    fresh,
    staleUntil,
    servesStale,
    softTimeout: options.softTimeout === undefined ? 0 : millis('softTimeout', options.softTimeout),
    near,
    nearBytes: count('nearBytes', options.nearBytes ?? 16 * 2 ** 20),
    nearTrust: !near ? 0 : servesStale ? MAY_BE_STALE_TRUST : NEVER_STALE_TRUST,
    notFoundFor: Math.min(fresh, millis('notFoundFor', options.notFoundFor ?? '5s')),
    loadTimeout,
    maxWait: maxWait === undefined ? longestWait(loadTimeout) : millis('maxWait', maxWait),
    maxValueBytes: count('maxValueBytes', options.maxValueBytes ?? 8 * 2 ** 20),
    maxFleetLoads: count('maxFleetLoads', options.maxFleetLoads ?? Infinity),
    warm: options.warm ?? [],
  };
}

import { z } from 'zod';

// Each field refuses whatever Postgres would refuse or silently change. Messages are written to
// follow the field's name.

export const MAX_INTEGER = 2 ** 31 - 1;

/** Says `message` of a wrong value, and "is required" of a missing one. */
function expecting(message: string): { error: (issue: { input?: unknown }) => string } {
  return { error: ({ input }) => (input === undefined ? 'is required' : message) };
}

/** An object that refuses unknown fields, so that a misspelt one is not silently dropped. */
export function record<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodObject<Shape, z.core.$strict> {
  const unknownField = `is not one of the fields ${Object.keys(shape).join(', ')}`;
  return z.strictObject(shape, {
    error: ({ code }) => (code === 'unrecognized_keys' ? unknownField : 'must be a JSON object'),
  });
}

/** Text that names a record. A larger integer than 2^53 has already lost digits, and is refused. */
function identifier(rule: (string: z.ZodString) => z.ZodString): z.ZodType<string> {
  return z.preprocess(
    (value) => (Number.isSafeInteger(value) ? String(value) : value),
    rule(z.string(expecting('must be a string, or an integer below 2^53'))),
  );
}

/** Counts code points. Commas separate the ids of a list, and line breaks those of an import. */
const ID = /^[^,\p{Control}\p{Surrogate}]{1,128}$/u;

/** The caller's own name for a record, kept exactly: not trimmed, folded or normalised. */
export const id = identifier((string) =>
  string
    .refine(
      (value) => ID.test(value),
      'must be 1 to 128 characters, without commas or control characters',
    )
    // Few OpenAPI tools read Unicode classes in a pattern.
    .meta({ minLength: 1, maxLength: 128 }),
);

export const slug = identifier((string) =>
  string.regex(/^[A-Za-z0-9_-]{1,64}$/, 'must be 1 to 64 of A-Z a-z 0-9 _ -'),
);

export const idParams = z.compile(z.object({ id }));
export type IdParams = z.output<typeof idParams>;

export const text = z
  .string(expecting('must be a string'))
  .refine((value) => !value.includes('\0'), 'must not contain the NUL character')
  .refine((value) => !/\p{Surrogate}/u.test(value), 'must not contain half a surrogate pair');

/** Counts code points. Longer text that is already stored is left alone. */
export function textUpTo(most: number): z.ZodString {
  const fits = (value: string): boolean =>
    value.length <= most || (value.length <= 2 * most && Array.from(value).length <= most);
  return text.refine(fits, `must be at most ${most} characters`).meta({ maxLength: most });
}

export const LONGEST_NAME = 1000;
export const name = textUpTo(LONGEST_NAME).min(1, 'must not be empty');

export const flag = z.boolean(expecting('must be true or false'));

export function integer(min: number, max: number): z.ZodInt {
  const rule = { ...expecting(`must be a whole number from ${min} to ${max}`), abort: true };
  return z.int(rule).min(min, rule).max(max, rule);
}

/** One of some lower-case words, sent in any letter case. */
export function oneOf<const Word extends string>(...words: Word[]): z.ZodType<Word> {
  return z.preprocess(
    (value) => (typeof value === 'string' ? value.trim().toLowerCase() : value),
    z.enum(words, expecting(`must be one of ${words.join(', ')}`)),
  );
}

const localTime = z.iso.datetime({ local: true });

/** Postgres has no year 0, no offset of 16 hours or more, and no room for endless fractions. */
const OUT_OF_RANGE = /^0000|[+-](1[6-9]|2\d):\d\d$|\.\d{10}/;

/** An RFC 3339 time, with the lower case and the space that the RFC allows. It stays a string. */
export const time = z.preprocess(
  (value) => (typeof value === 'string' ? value.trim().toUpperCase().replace(' ', 'T') : value),
  z.iso
    .datetime({
      offset: true,
      abort: true,
      error: (issue) =>
        localTime.safeParse(issue.input).success
          ? 'is ambiguous without an offset: end it with Z or one such as +02:00'
          : expecting('must be an RFC 3339 time, such as 2025-01-31T09:30:00Z').error(issue),
    })
    .refine(
      (value) => !OUT_OF_RANGE.test(value),
      'must have a year from 0001, an offset below 16 hours and at most 9 decimals',
    ),
);

/** In an example, OpenAPI shows the present in its place. */
export const EXAMPLE_NOW = '<now>';

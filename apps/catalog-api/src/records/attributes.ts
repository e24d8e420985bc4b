import { z } from 'zod';
import { text } from './fields.js';

const MAX_BYTES = 4096;
/** Far more than pictures and links need, and far less than overflows the stack of any reader. */
const MAX_DEPTH = 64;

export type Attributes = Record<string, unknown>;

/** The caller's own JSON object. It is checked and never copied, so that no field's name is special. */
export const attributes = z
  .unknown()
  .superRefine((value, context) => {
    const message = faultOf(value);
    if (message !== undefined) context.addIssue({ code: 'custom', message });
  })
  .meta({
    type: 'object',
    additionalProperties: true,
    description: 'Your own JSON object of up to 4 KB, such as pictures and links. `{}` at first.',
  }) as z.ZodType<Attributes>;

function faultOf(value: unknown): string | undefined {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    return 'must be a JSON object';
  }
  const fault = faultInside(value, 1);
  if (fault !== undefined) return fault;
  const bytes = Buffer.byteLength(JSON.stringify(value));
  return bytes > MAX_BYTES ? `must be at most ${MAX_BYTES} bytes of JSON, not ${bytes}` : undefined;
}

/** Finds what would not come back as it was given, or what Postgres's JSON operators refuse. */
function faultInside(value: unknown, depth: number): string | undefined {
  if (typeof value === 'string') return text.safeParse(value).error?.issues[0]?.message;
  if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    return 'must not contain a number of 2^53 or more, which loses digits: send it as a string';
  }
  if (typeof value !== 'object' || value === null) return undefined;
  if (depth > MAX_DEPTH) return `must be at most ${MAX_DEPTH} levels deep`;
  const parts: unknown[] = Array.isArray(value) ? value : Object.entries(value).flat();
  for (const part of parts) {
    const fault = faultInside(part, depth + 1);
    if (fault !== undefined) return fault;
  }
  return undefined;
}

import { z } from 'zod';

export const seed = z.coerce
  .number()
  .int()
  .min(1)
  .max(2 ** 31 - 1);

/** Throws an error that names each bad option. */
export function parseOptions<Options>(schema: z.ZodType<Options>, input: unknown): Options {
  const parsed = schema.safeParse(input);
  if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
  return parsed.data;
}

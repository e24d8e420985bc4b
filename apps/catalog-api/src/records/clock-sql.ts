/**
 * Who writes. It matters for a table whose records say when their source changed them:
 *
 * |            | A write with no time                                | A write that changes nothing |
 * | ---------- | --------------------------------------------------- | ---------------------------- |
 * | `api`      | applies, and counts as made now                     | moves the time on            |
 * | `import`   | compares as made when it began, and leaves the time | is left out                  |
 */
export type Writer = 'api' | 'import';

/** SQL for the time that a write gives, which may be NULL, and for the one that is stored. */
export interface Times {
  given: string;
  stored: string;
}

/** Whether the write is not older than the stored record. In an import, `now()` is its start. */
export function applies(writer: Writer, { given, stored }: Times): string {
  const madeAt = writer === 'api' ? given : `coalesce(${given}, now())`;
  return `(${madeAt} < ${stored}) IS NOT TRUE`;
}

/** A source's clock may be a little ahead of ours, so `now()` must not turn the time back. */
export function nextTime(writer: Writer, { given, stored }: Times): string {
  return `coalesce(${given}, ${writer === 'api' ? `greatest(${stored}, now())` : stored})`;
}

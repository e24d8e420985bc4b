import type { Trace } from './core/events.js';

/** As much of OpenTelemetry's `Tracer` as is used. Its type is not named, since it is optional. */
export interface Tracer {
  startActiveSpan<Result>(
    name: string,
    options: { attributes: Record<string, string | number | undefined> },
    work: (span: Span) => Result,
  ): Result;
}

interface Span {
  setAttribute(name: string, value: string): unknown;
  setStatus(status: { code: number }): unknown;
  end(): void;
}

/** `SpanStatusCode.ERROR`. */
const ERROR = 2;

/** A span names the definition and an error's class. Keys, tags and messages may hold users' data. */
export function tracingWith(tracer: Tracer | undefined): Trace {
  if (!tracer) return (_operation, _cache, _keys, work) => work();
  return (operation, cache, keys, work) =>
    tracer.startActiveSpan(
      cache === undefined ? `cache.${operation}` : `cache.${operation} ${cache}`,
      { attributes: { 'cache.name': cache, 'cache.key_count': keys } },
      async (span) => {
        try {
          return await work();
        } catch (error) {
          span.setAttribute('error.type', (error as object | null)?.constructor?.name ?? '_OTHER');
          span.setStatus({ code: ERROR });
          throw error;
        } finally {
          span.end();
        }
      },
    );
}

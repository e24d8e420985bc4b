import { Injectable, Logger, type OnApplicationShutdown } from '@nestjs/common';
import { LineBudget } from '../logging/line-budget.js';
import { Settings } from '../settings/settings.js';

const SAFE_METHODS = new Set(['GET', 'HEAD', 'OPTIONS']);
/** Lines in ten seconds, for each status. */
const LINES = 100;
/** In an outage, every read that is turned away has the same cause. */
const LINES_FOR_SHED_READS = 1;
const LONGEST = { path: 300, cause: 1000, stack: 4000 };

export interface Failure {
  /** One that could not be parsed has no method or URL, and may have been a write. */
  readonly request: { readonly id: string; readonly method?: string; readonly url?: string };
  readonly status: number;
  readonly cause: unknown;
}

/**
 * Logs each write that was refused or failed, and each 500. Every status has a budget of its own,
 * so that a stranger's flood of 401s cannot hide a feed's 422 or a 500.
 */
@Injectable()
export class FailureLog implements OnApplicationShutdown {
  private readonly logger: Logger = new Logger('Http');
  private readonly budgets: Map<string, LineBudget> = new Map();
  private readonly secrets: string[];

  constructor({ adminTokens }: Settings) {
    // The longest first, since one token may contain another.
    this.secrets = adminTokens
      .flatMap((token) => [token, encodeURIComponent(token)])
      .sort((a, b) => b.length - a.length);
  }

  record({ request: { id, method = '-', url = '-' }, status, cause }: Failure): void {
    const isRead = SAFE_METHODS.has(method);
    if (isRead && status < 500) return;
    const budget =
      isRead && status === 503
        ? this.budget('reads answered with 503', LINES_FOR_SHED_READS)
        : this.budget(`requests answered with ${status}`, LINES);
    if (!budget.take()) return;

    // Callers put credentials in query strings, and some causes quote the URL.
    const query = /\?.+/s.exec(url)?.[0] ?? '';
    const clean = (text: string, longest: number): string =>
      this.redact(text).replaceAll(this.redact(query), '').slice(0, longest);
    const line =
      `Request ${this.redact(id)}: ${method} ${clean(url, LONGEST.path)} answered ${status}: ` +
      clean(String(cause), LONGEST.cause);
    if (status !== 500) return this.logger.warn(line);
    const stack = cause instanceof Error ? cause.stack : undefined;
    this.logger.error(line, stack && clean(stack, LONGEST.stack));
  }

  onApplicationShutdown(): void {
    for (const budget of this.budgets.values()) budget.settle();
  }

  private budget(kind: string, lines: number): LineBudget {
    const budget =
      this.budgets.get(kind) ??
      new LineBudget(lines, (count) => this.logger.warn(`Dropped ${count} lines about ${kind}`));
    this.budgets.set(kind, budget);
    return budget;
  }

  private redact(text: string): string {
    return this.secrets.reduce((rest, secret) => rest.replaceAll(secret, '[token]'), text);
  }
}

import {
  type ArgumentsHost,
  Catch,
  type ExceptionFilter,
  HttpException,
  Logger,
} from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { CacheUnavailableError } from '#cache';
import { DatabaseUnavailableError, sqlState } from '../database/errors.js';
import { throttle } from '../logging/throttle.js';
import { UnknownReferencesError } from '../records/table.js';
import { InvalidFieldsException, type Problem, problem, PROBLEM_JSON } from './problem.js';

const RETRY_AFTER_SECONDS = 1;
const READS = new Set(['GET', 'HEAD']);

/** Answers every error as problem details. Causes go to the log, and never to the client. */
@Catch()
export class ProblemFilter implements ExceptionFilter {
  private readonly logger = new Logger('Http');
  private readonly whenUnavailable = throttle();
  private readonly whenFailing = throttle();

  catch(error: unknown, host: ArgumentsHost): void {
    const reply = host.switchToHttp().getResponse<FastifyReply>();
    const { raw } = reply.request;
    if (raw.destroyed && !raw.complete) return; // The client hung up while it was sending.
    // Nothing in a read can be at fault for a query that Postgres refuses, so a retry may help.
    const isFailedRead = READS.has(reply.request.method) && sqlState(error) !== undefined;
    const body = toProblem(isFailedRead ? new DatabaseUnavailableError(error) : error);
    if (body.status >= 500) this.log(error, body.status, reply);
    if (reply.sent) return;
    if (body.status === 503 && !reply.hasHeader('retry-after')) {
      void reply.header('retry-after', RETRY_AFTER_SECONDS);
    }
    void reply.status(body.status).type(PROBLEM_JSON).send(body);
  }

  private log(error: unknown, status: number, { request }: FastifyReply): void {
    const summary = (skipped: number): string =>
      `${request.method} ${request.routeOptions.url} answered ${status}: ${String(error)}` +
      (skipped > 0 ? ` (and ${skipped} more since the last report)` : '');
    if (status === 503) {
      this.whenUnavailable((skipped) => this.logger.warn(summary(skipped)));
    } else {
      const stack = error instanceof Error ? error.stack : undefined;
      this.whenFailing((skipped) => this.logger.error(summary(skipped), stack));
    }
  }
}

function toProblem(error: unknown): Problem {
  if (error instanceof UnknownReferencesError) {
    return toProblem(new InvalidFieldsException(422, error.references));
  }
  if (error instanceof InvalidFieldsException) {
    return problem(error.getStatus(), error.message, error.errors);
  }
  if (error instanceof HttpException) return problem(error.getStatus(), error.message);
  if (error instanceof CacheUnavailableError) return problem(503, error.message);
  if (error instanceof DatabaseUnavailableError) {
    return problem(503, 'The database is unavailable or too busy. Try again shortly.');
  }
  return problem(500, 'The server failed unexpectedly. The cause is in its log.');
}

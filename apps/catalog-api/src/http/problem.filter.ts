import { type ArgumentsHost, Catch, type ExceptionFilter, HttpException } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { CacheUnavailableError } from '#cache';
import { DatabaseUnavailableError, sqlState } from '../database/errors.js';
import { StillReferencedError, UnknownReferencesError } from '../records/table.js';
import { FailureLog } from './failure-log.js';
import { InvalidFieldsException, type Problem, problem, PROBLEM_JSON } from './problem.js';

const RETRY_AFTER_SECONDS = 1;
const READS = new Set(['GET', 'HEAD']);

/** Answers every error as problem details. Causes go to the log, and never to the client. */
@Catch()
export class ProblemFilter implements ExceptionFilter {
  constructor(private readonly log: FailureLog) {}

  catch(error: unknown, host: ArgumentsHost): void {
    const reply = host.switchToHttp().getResponse<FastifyReply>();
    const { request } = reply;
    if (request.raw.destroyed && !request.raw.complete) {
      const cause = 'The connection closed before the whole request had arrived.';
      return this.log.record({ request, status: 400, cause });
    }
    // Nothing in a read can be at fault for a query that Postgres refuses, so a retry may help.
    const isFailedRead = READS.has(request.method) && sqlState(error) !== undefined;
    const body = toProblem(isFailedRead ? new DatabaseUnavailableError(error) : error);
    const { status, detail } = body;
    this.log.record({ request, status, cause: status < 500 ? detail : error });
    if (reply.sent) return;
    if (status === 503 && !reply.hasHeader('retry-after')) {
      void reply.header('retry-after', RETRY_AFTER_SECONDS);
    }
    void reply.status(status).type(PROBLEM_JSON).send(body);
  }
}

function toProblem(error: unknown): Problem {
  if (error instanceof UnknownReferencesError) {
    return toProblem(new InvalidFieldsException(422, error.references));
  }
  if (error instanceof StillReferencedError) return problem(409, error.message);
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

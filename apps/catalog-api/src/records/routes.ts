import { applyDecorators, Delete, Get, HttpCode, Patch, Post } from '@nestjs/common';
import { ApiNoContentResponse, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { z } from 'zod';
import { AdminOnly } from '../auth/admin.guard.js';
import { ApiProblem } from '../http/problem.js';
import { writtenSchema } from './batch.js';

// The kinds of route that the features share: each one's path, status, guard and OpenAPI entry.

const invalid = ApiProblem(400, 'A field is missing, unknown or invalid.');
const missing = ApiProblem(404, 'There is no such record.');
const tooLarge = ApiProblem(413, 'The body is over 2 MB.');
const unknownReference = ApiProblem(422, 'A field refers to a record that does not exist.');
const unavailable = ApiProblem(503, 'Try again after `Retry-After` seconds.');

/** `GET /:id` */
export function GetRecord(summary: string, schema: z.ZodType): MethodDecorator {
  return applyDecorators(
    Get(':id'),
    ApiOperation({ summary }),
    ApiOkResponse({ description: 'The record.', standardSchema: schema }),
    invalid,
    missing,
    unavailable,
  );
}

/** `POST /` */
export function PostBatch(summary: string): MethodDecorator {
  return applyDecorators(
    Post(),
    HttpCode(200),
    AdminOnly(),
    ApiOperation({
      summary,
      description:
        'Takes one object or an array of up to 1,000, and writes all or none. ' +
        'An optional field that is left out keeps its stored value.',
    }),
    ApiOkResponse({
      description: 'Every item is stored, unless it was outdated.',
      standardSchema: writtenSchema,
    }),
    invalid,
    tooLarge,
    unknownReference,
    unavailable,
  );
}

/** `PATCH /` */
export function PatchBatch(summary: string): MethodDecorator {
  return applyDecorators(
    Patch(),
    AdminOnly(),
    ApiOperation({
      summary,
      description:
        'Takes up to 1,000 partial records with their ids, and changes all or none. ' +
        'A field that is left out keeps its stored value.',
    }),
    ApiOkResponse({
      description: 'Every change is stored, unless it was outdated.',
      standardSchema: writtenSchema,
    }),
    invalid,
    tooLarge,
    ApiProblem(422, 'An id, or a record that a field refers to, does not exist.'),
    unavailable,
  );
}

/** `PATCH /:id` */
export function PatchRecord(summary: string, schema: z.ZodType): MethodDecorator {
  return applyDecorators(
    Patch(':id'),
    AdminOnly(),
    ApiOperation({ summary }),
    ApiOkResponse({ description: 'The record after the change.', standardSchema: schema }),
    invalid,
    missing,
    unknownReference,
    unavailable,
  );
}

/** `DELETE /:id`, or under another name for the key. */
export function DeleteRecord(summary: string, key = 'id'): MethodDecorator {
  return applyDecorators(
    Delete(`:${key}`),
    HttpCode(204),
    AdminOnly(),
    ApiOperation({ summary }),
    ApiNoContentResponse({ description: 'It is gone, or already was.' }),
    invalid,
    unavailable,
  );
}

/** The same, for a record that listings refer to. */
export function DeleteUnlessListed(summary: string, key?: string): MethodDecorator {
  return applyDecorators(DeleteRecord(summary, key), ApiProblem(409, 'It still has listings.'));
}

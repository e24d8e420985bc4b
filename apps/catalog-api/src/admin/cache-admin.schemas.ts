import { z } from 'zod';
import type { DefinitionReport, EntryReport } from '#cache';
import { record, slug } from '../records/fields.js';

export const cacheParams = z.object({
  name: slug.meta({ description: "A cache definition's name.", example: 'trending' }),
});
export type CacheParams = z.output<typeof cacheParams>;

/** Strict, unlike the reads' queries: a mistyped `key` would otherwise change every entry. */
export const keyQuery = record({
  key: z
    .string('must be given once')
    .min(1, 'must not be empty')
    .max(2000, 'must be at most 2,000 characters')
    .optional()
    .describe("One entry: its Redis key, a record's id, or what follows a ranking's prefix."),
});
export type KeyQuery = z.output<typeof keyQuery>;

const definitionSchema = z
  .object({
    name: z.string(),
    prefix: z.string(),
    policy: z.object({
      freshMs: z.int(),
      staleUntilMs: z.int().nullable(),
      notFoundForMs: z.int(),
      loadTimeoutMs: z.int(),
      near: z.boolean(),
      maxFleetLoads: z.int().nullable(),
    }),
    warmKeys: z.array(z.string()),
    hotKeys: z
      .array(z.object({ key: z.string(), readsPerSecond: z.int() }))
      .describe("This pod's most read keys in the last second."),
    reads: z
      .record(z.enum(['near', 'redis', 'stale', 'miss', 'error']), z.int())
      .describe('How this pod has answered since it started.'),
  })
  .meta({ id: 'CacheDefinition' }) satisfies z.ZodType<DefinitionReport>;

const entrySchema = z
  .object({
    key: z.string(),
    state: z.enum(['fresh', 'stale', 'not-found', 'absent']),
    locked: z.boolean().describe('Whether a pod is rebuilding it.'),
    ageMs: z.int().optional(),
    freshForMs: z.int().optional().describe('Zero or less once stale.'),
    livesForMs: z.int().optional(),
    bytes: z.int().optional(),
    buildMs: z.int().optional(),
  })
  .meta({ id: 'CacheEntry' }) satisfies z.ZodType<EntryReport>;

export const definitionsSchema = z
  .object({ definitions: z.array(definitionSchema) })
  .meta({ id: 'CacheDefinitions' });
export type Definitions = z.output<typeof definitionsSchema>;

export const inspectionSchema = definitionSchema
  .extend({
    entries: z.array(entrySchema).describe('The one asked for, or else the warmed and hot ones.'),
  })
  .meta({ id: 'CacheInspection' });
export type Inspection = z.output<typeof inspectionSchema>;

export const refreshedSchema = z
  .object({
    refreshed: z.int().describe('How many entries were rebuilt.'),
  })
  .meta({ id: 'Refreshed' });
export type Refreshed = z.output<typeof refreshedSchema>;

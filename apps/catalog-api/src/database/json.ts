import pg, { type CustomTypesConfig } from 'pg';

/** The API's limit for `attributes`, with room for the objects that a query puts round them. */
const MOST_LEVELS = 80;

/**
 * Another program can store JSON that JavaScript cannot write out again: `1e999`, `-0.0`, or thousands
 * of levels. With these parsers, such parts are read as null or 0, so every value survives the cache.
 */
export function typesWithTameJson(): CustomTypesConfig {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.JSON, (text) => tame(JSON.parse(String(text)), 0));
  return types;
}

function tame(value: unknown, level: number): unknown {
  if (typeof value === 'number') return Number.isFinite(value) ? value || 0 : null;
  if (typeof value !== 'object' || value === null) return value;
  if (level > MOST_LEVELS) return null;
  const parts = value as Record<string | number, unknown>;
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    parts[key] = tame(parts[key], level + 1);
  }
  return value;
}

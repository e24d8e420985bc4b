import { withoutAudience } from './key.js';
import type { EntryKey, Scope } from './store.js';

/** Every scope whose change reaches this entry. */
export function scopesOf({ space, id, tags }: EntryKey): Scope[] {
  const plainId = withoutAudience(id);
  const ids = plainId === id ? [id] : [plainId, id];
  return [{}, { space }, ...ids.map((each) => ({ space, id: each })), ...tags.map(tagScope)];
}

export function tagScope(tag: string): Scope {
  return { id: tag };
}

/** No prefix or id holds a space or a star. */
export function scopeName(prefix: string | undefined, id: string | undefined): string {
  return `${prefix ?? ''} ${id ?? '*'}`;
}

export function scopeNamesOf(key: EntryKey): string[] {
  return scopesOf(key).map(({ space, id }) => scopeName(space?.prefix, id));
}

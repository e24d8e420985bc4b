import { LRUCache } from 'lru-cache';
import type { Representation } from './representation.js';

export interface Finished<Sources> {
  /** What it was made from. It is current for as long as a read gives the same. */
  readonly sources: Sources;
  readonly representation: Representation;
}

/** Finished bodies by name, so that the same values are serialized and compressed only once. */
export class Bodies<Sources> {
  private readonly kept: LRUCache<string, Finished<Sources>>;

  /** No body may take over half of the room, so that one cannot evict all the rest. */
  constructor(maxBytes: number) {
    this.kept = new LRUCache({
      maxSize: maxBytes,
      maxEntrySize: Math.ceil(maxBytes / 2),
      sizeCalculation: ({ representation }, name) => representation.bytes + name.length,
    });
  }

  get(name: string): Finished<Sources> | undefined {
    return this.kept.get(name);
  }

  keep(name: string, sources: Sources, representation: Representation): Representation {
    this.kept.set(name, { sources, representation });
    return representation;
  }
}

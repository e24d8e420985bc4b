import { Injectable } from '@nestjs/common';
import { defineCache, StampedeCache } from 'nestjs-stampede-cache';

const draft = defineCache<string, string>({ name: 'draft', key: (id) => [id], fresh: '1h' });

@Injectable()
export class DraftsService {
  constructor(private readonly cache: StampedeCache) {}

  save(id: string, text: string): Promise<void> {
    return this.cache.set(draft, id, text);
  }

  find(id: string): Promise<string | undefined> {
    return this.cache.get(draft, id); // undefined if there is none, or none can be vouched for
  }
}

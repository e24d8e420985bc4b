import { DefinitionAdmin } from './admin/admin.js';
import { HotKeys } from './admin/hot-keys.js';
import type { Changes } from './changes.js';
import type { AnyDefinition } from './core/definition.js';
import type { Loader } from './core/loader-call.js';
import { resolvePolicy } from './core/policy.js';
import { Reader } from './core/reader.js';
import type { Dependencies } from './core/runtime.js';
import type { Task } from './core/source.js';
import { hasClientErrorStatus, type CacheSettings } from './settings.js';
import type { ResendingStore } from './stores/resending-store.js';
import { encoding, formatOf } from './values/encoding.js';

/** What all of a cache's definitions have in common. */
interface Shared extends Pick<
  Dependencies,
  'limiter' | 'fleetCap' | 'writes' | 'emit' | 'trace' | 'isBypassed' | 'clock'
> {
  readonly store: ResendingStore;
}

/** The definitions that one cache has met, each with its reader, its admin and its warmed keys. */
export class Definitions {
  readonly admins: DefinitionAdmin[] = [];
  private readonly byDefinition: Map<AnyDefinition, Reader> = new Map();
  private readonly warmTasks: Map<Reader, Task[]> = new Map();

  constructor(
    private readonly settings: CacheSettings,
    private readonly changes: Changes,
    private readonly shared: Shared,
  ) {}

  get readers(): Reader[] {
    return [...this.byDefinition.values()];
  }

  reader(definition: AnyDefinition): Reader {
    return this.byDefinition.get(definition) ?? this.register(definition);
  }

  /** Says what loads a definition's `warm` entries when there is no caller. */
  warmWith(definition: AnyDefinition, loaderFor: (args: unknown) => Loader): void {
    const reader = this.reader(definition);
    const byId = new Map(reader.policy.warm.map((args) => [reader.idOf(args), args]));
    const tasks = [...byId].map(([id, args]) =>
      reader.task(id, encoding(definition, loaderFor(args)), args),
    );
    this.warmTasks.set(reader, tasks);
  }

  /** Rebuilds the warmed entries that are due. */
  warm(): void {
    for (const [reader, tasks] of this.warmTasks) for (const task of tasks) reader.warm(task);
  }

  private register(definition: AnyDefinition): Reader {
    const { name, version = 1 } = definition;
    const { shared, changes, settings } = this;
    const { store, clock } = shared;
    if (this.readers.some((reader) => reader.name === name)) {
      throw new TypeError(`Two cache definitions are named "${name}". Rename one of them.`);
    }
    const policy = resolvePolicy(name, { ...definition, ...settings.policies?.[name] });
    const { namespace, random = Math.random, isCallersFault = hasClientErrorStatus } = settings;
    const hotKeys = new HotKeys(clock, random);
    const reader = new Reader(definition, `${namespace}:${name}:v${version}`, policy, {
      ...shared,
      hotKeys,
      format: formatOf(definition),
      random,
      isCallersFault,
      reachesSource: settings.reachesSource ?? (() => true),
      storeTrustLeft: () => settings.storeTrustLeft?.(store.backing.identity) ?? Infinity,
    });
    const warmTasks = (): Task[] => this.warmTasks.get(reader) ?? [];
    this.byDefinition.set(definition, reader);
    this.admins.push(new DefinitionAdmin(reader, { store, changes, hotKeys, warmTasks }));
    changes.follow(reader);
    shared.emit({ type: 'registered', cache: name });
    return reader;
  }
}

import { keyOf } from '../core/key.js';
import { judge } from '../core/stamps.js';
import type { Held, Verdict } from '../core/store.js';
import type { Link } from './link.js';
import { defineOperation } from './script.js';
import { hasOwnStamps, type StampKeys } from './stamp-keys.js';

/**
 * Takes a load id for each key. Replies with a 1 for each entry that is still that load's, found and
 * not expired, and with a 0 for any other. Offsets are text, since Redis is slow to format a number.
 */
export const CONFIRM = defineOperation<string[]>({
  name: 'confirm',
  keys: ['...'],
  parameters: [],
  body: `
  local keys, verdicts, offsets, at = { ... }, {}, {}, 0
  for loadId in string.gmatch(line, '[^ ]+') do
    local start = 'f ' .. loadId .. ' '
    offsets[#start], at = offsets[#start] or tostring(#start - 1), at + 1
    verdicts[at] = redis.pcall('GETRANGE', keys[at], '0', offsets[#start]) == start and '1' or '0'
  end
  return table.concat(verdicts)
`,
});

/** Small enough that Redis works on one group while this process fills the next. */
const FULL_FROM = 256;

/** Copies with the same stamps, which one call confirms. More can join until the link sends it. */
class Group {
  readonly verdicts: Promise<boolean[]>;
  private readonly keys: string[] = [];
  private readonly loadIds: string[] = [];
  private readonly places: Map<string, number> = new Map();

  constructor(link: Link, stamps: StampKeys, copies: readonly Held[]) {
    const { keys, loadIds } = this;
    for (const copy of copies) this.placeOf(copy);
    this.verdicts = stamps.readWith(
      copies[0]!.key,
      0,
      () => link.calls.run(CONFIRM, keys, loadIds),
      (reply, now) =>
        loadIds.map((id, at) => (reply as string)[at] === '1' && judge(id, now) === 'current'),
    );
  }

  hasRoomFor(copies: readonly Held[]): boolean {
    const { places } = this;
    return places.size < FULL_FROM || copies.every(({ content }) => places.has(content.loadId));
  }

  /** Adds the copy, unless another read has. */
  placeOf({ key, content: { loadId } }: Held): number {
    const known = this.places.get(loadId);
    if (known !== undefined) return known;
    this.places.set(loadId, this.loadIds.length);
    this.keys.push(keyOf(key.space.prefix, key.id));
    return this.loadIds.push(loadId) - 1;
  }
}

/** Asks Redis whether copies are current, which is all that most strict reads need of it. */
export class Confirmations {
  constructor(
    private readonly link: Link,
    private readonly stamps: StampKeys,
  ) {}

  /** See `Store.confirm`. */
  confirm(copies: readonly Held[]): Promise<Verdict[]> {
    if (!this.link.calls.enforcesSlots && !copies.some(({ key }) => hasOwnStamps(key))) {
      return this.join(copies[0]!.key.space.prefix, copies);
    }
    const alone = (copy: Held): Promise<Verdict> =>
      this.join(copy.content.loadId, [copy]).then(
        (verdicts) => verdicts[0]!,
        (error: unknown) => ({ error }),
      );
    return Promise.all(copies.map(alone));
  }

  private join(name: string, copies: readonly Held[]): Promise<boolean[]> {
    const { link, stamps } = this;
    const group = link.calls.share(name, () => new Group(link, stamps, copies));
    if (!group.hasRoomFor(copies)) {
      link.calls.flush();
      return this.join(name, copies);
    }
    const places = copies.map((copy) => group.placeOf(copy));
    return group.verdicts.then((verdicts) => places.map((place) => verdicts[place]!));
  }
}

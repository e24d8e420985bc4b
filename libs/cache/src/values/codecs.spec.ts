import { Readable } from 'node:stream';
import { inspect } from 'node:util';
import { runInThisContext } from 'node:vm';
import { Exclude, instanceToPlain } from 'class-transformer';
import fc from 'fast-check';
import { of } from 'rxjs';
import { startRedis } from '#local-stack';
import { defineCache } from '../core/definition.js';
import { useFleet, type Fleet } from '../testing/fleet.js';
import { classCodec, fingerprint, richCodec } from './codecs.js';

class Team {
  members: User[] = [];
}
class User {
  id = 2n ** 64n;
  joined = new Date(0);
  avatar = Buffer.from('png');
  @Exclude() passwordHash = 'secret';
  team?: Team;
  get year() {
    return this.joined.getUTCFullYear();
  }
}
class Rows extends Array {}

const plain = defineCache<void, any>({ name: 'user', fresh: '10m' });
const coded = defineCache<void, User>({
  name: 'user',
  fresh: '10m',
  codec: classCodec([User, Team]),
});
let fleet: Fleet;
useFleet(startRedis, (made) => (fleet = made));

test('an entity comes back as itself, with a relation that points back, and one for each caller', async () => {
  const [a, b] = await fleet.start(2);
  const user = new User();
  user.team = Object.assign(new Team(), { members: [user] });
  let loads = 0;
  for (const { cache } of [a, a, b]) {
    const read = await cache.getOrLoad(coded, undefined, () => (loads++, user));
    expect(read).toStrictEqual(user);
    expect([read.year, read.team!.members[0] === read]).toEqual([1970, true]);
    read.joined.setUTCFullYear(2000);
    delete read.team;
    expect(instanceToPlain(read)).not.toHaveProperty('passwordHash');
  }
  expect([loads, a.cache.peek(coded, undefined)!.value]).toStrictEqual([1, user]);
});

test('a loader may find nothing', async () => {
  const [{ cache }] = await fleet.start(1);
  expect(await cache.getOrLoad(coded, undefined, () => null)).toBeUndefined();
});

test('an entry that the codec cannot read is a miss', async () => {
  const [before, after] = await fleet.start(2);
  await before.cache.getOrLoad(plain, undefined, () => ({ id: 1 }));
  expect(await after.cache.getOrLoad(coded, undefined, () => new User())).toBeInstanceOf(User);
});

test('a codec of your own works, and one that cannot read its own output stores nothing', async () => {
  const [{ cache }] = await fleet.start(1);
  const codec = { encode: (url: URL) => url.href, decode: (href: string) => new URL(href) };
  const link = defineCache({ name: 'link', fresh: '1m', codec });
  const broken = defineCache({
    name: 'broken',
    fresh: '1m',
    codec: { ...codec, encode: () => '' },
  });
  const load = () => new URL('https://shop.test/a');
  expect((await cache.getOrLoad(link, undefined, load)).pathname).toBe('/a');
  await expect(cache.getOrLoad(broken, undefined, load)).rejects.toThrow('Invalid URL');
  expect(await fleet.storedJson('broken:v1')).toBeUndefined();
});

const cycle: any = {};
cycle.self = cycle;

test.each<[RegExp, unknown]>([
  [/rows\.0 is an instance of Team.* classCodec\(\{ Team \}\)/, { rows: [new Team()] }],
  [/instance of Rows/, new Rows()],
  [/instance of Buffer.* richCodec/, Buffer.from('a')],
  [/instance of Map.* richCodec/, new Map()],
  [/mean is NaN.* richCodec/, { mean: NaN }],
  [/id is a bigint.* richCodec/, { id: 1n }],
  [/has a cycle.* richCodec/, cycle],
  [/has the property total.* \{ items, total \}/, Object.assign([1], { total: 9 })],
  [/total is a function.* Return plain data/, { total() {} }],
  [/instance of Promise.* Return plain data/, [Promise.resolve(1)]],
  [/instance of Observable.* Return plain data/, of(1)],
  [/instance of Readable.* Return plain data/, new Readable()],
  [
    /toJSON is a function.* Return plain data/,
    new (class Document {
      toJSON = () => ({});
    })(),
  ],
])('without a codec, a load fails with %p', async (message, value) => {
  const [{ cache }] = await fleet.start(1);
  await expect(cache.getOrLoad(plain, undefined, () => value)).rejects.toThrow(message);
});

test.each<[RegExp, unknown]>([
  [/team is an instance of Team.* classCodec/, { team: new Team() }],
  [/instance of Rows/, [new Rows()]],
  [/instance of User, which cannot be kept/, Object.defineProperty(new User(), 'a', { value: 1 })],
  [/is a function/, { total() {} }],
  [/rows has the property total/, { rows: Object.assign([1], { total: 9 }) }],
  [
    /has the property Symbol\(inspect\).* Object.fromEntries/,
    { at: new Date(0), [Symbol('inspect')]: 1 },
  ],
  [
    /Query with \.lean\(\)/,
    [
      new (class model {
        isNew = false;
        toObject() {}
      })(),
    ],
  ],
])('classCodec refuses with %p', (message, value) => {
  expect(() => classCodec([User]).encode(value as object)).toThrow(message);
});

test('arguments for a definition with no key are refused', async () => {
  const [{ cache }] = await fleet.start(1);
  await expect(cache.getOrLoad(plain, { id: 1 } as any, () => 1)).rejects.toThrow('has no key');
  await expect(cache.invalidate(plain, 1 as any)).rejects.toThrow('has no key');
});

const rich = fc.anything({
  key: fc.constantFrom('a', 'b', 'constructor'),
  withBigInt: true,
  withDate: true,
  withMap: true,
  withSet: true,
  maxDepth: 2,
});

test('any rich value survives richCodec, and no two share a fingerprint', () => {
  const codec = richCodec<unknown>();
  fc.assert(
    fc.property(rich, rich, (one, other) => {
      const back = codec.decode(JSON.parse(JSON.stringify(codec.encode([one]))));
      expect(fc.stringify(back)).toBe(fc.stringify([one]));
      const isSame = fc.stringify(one) === fc.stringify(other);
      expect(isSame || fingerprint(one) !== fingerprint(other)).toBe(true);
    }),
    { seed: 13, numRuns: 1000 },
  );
});

test('an instance with #private members is refused, and has no fingerprint', () => {
  class Account {
    id = 1;
    #tenant = 'a';
    get tenant() {
      return this.#tenant;
    }
  }
  expect(() => classCodec({ Account }).encode(new Account())).toThrow('Return plain data');
  expect(fingerprint(new Account())).toBeUndefined();
});

describe('between two minified builds', () => {
  const build = (userName: string, teamName: string) => {
    const [User, Team] = [`class ${userName} { hash = 1 }`, `class ${teamName} { size = 2 }`].map(
      (source) => runInThisContext(`(${source})`),
    );
    return { User, Team };
  };
  const [old, next] = [build('a', 'b'), build('b', 'a')];

  test('names from an object bring back the same class', () => {
    const stored = classCodec(old).encode(new old.User());
    expect(classCodec({ Team: next.Team, User: next.User }).decode(stored)).toBeInstanceOf(
      next.User,
    );
  });

  test('a list brings back nothing, and so never another class', () => {
    const stored = classCodec([old.User, old.Team]).encode(new old.User());
    expect(() => classCodec([next.Team, next.User]).decode(stored)).toThrow('Unknown type');
  });
});

test('whatever the value, it is kept whole or refused, and an advised codec keeps it', () => {
  const classes = { User, Team, Rows };
  const leaf = fc.constantFrom<() => unknown>(
    () => 'a',
    () => NaN,
    () => new Date(0),
    () => new User(),
    () => new Rows(),
    () => Object.assign([1], { total: 9 }),
    () => ({ [Symbol('mark')]: 1 }),
    () => Object.defineProperty({}, 'hidden', { value: 1 }),
    () => Promise.resolve(),
  );
  const nest = fc.constantFrom<(parts: any[]) => unknown>(
    (parts) => parts,
    (parts) => Object.fromEntries(parts.entries()),
    (parts) => new Map(parts.entries()),
    (members) => Object.assign(new Team(), { members }),
  );
  const shown = (value: unknown) => inspect(value, { depth: null, showHidden: true });
  const advised = new Set<string>();
  fc.assert(
    fc.property(nest, nest, fc.array(leaf, { maxLength: 3 }), (outer, inner, leaves) => {
      const value = outer([inner(leaves.map((make) => make()))]) as object;
      let codec = richCodec<object>();
      try {
        codec.encode(value);
      } catch ({ message }: any) {
        const names = /codec: classCodec\(\{ (.*) \}\)/.exec(message)?.[1];
        if (!names) return;
        advised.add(names);
        codec = classCodec(
          Object.fromEntries(names.split(', ').map((name) => [name, (classes as any)[name]])),
        );
      }
      expect(shown(codec.decode(codec.encode(value)))).toBe(shown(value));
    }),
    { seed: 23, numRuns: 500 },
  );
  expect(advised).toContain('Team, User');
});

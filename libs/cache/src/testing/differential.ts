import { Cached } from '../nest/decorators.js';
import { ADAPTERS, useNestApps, type AppOptions } from './nest-app.js';

export type Adapter = keyof typeof ADAPTERS;
export const EACH_ADAPTER = Object.keys(ADAPTERS) as Adapter[];

/** Builds an app, with `@Cached` for `everyone` or with a decorator that does nothing. */
type Build = (cached: (definition: any, options?: object) => MethodDecorator) => AppOptions;
type Ask = string | [path: string, headers: Record<string, string>];

/** The cache adds these, unless the app sets them. Express also has an ETag of its own. */
const ADDED = ['cache-status', 'cache-control', 'vary'];
const INCIDENTAL = ['date', 'etag', 'content-length', 'content-encoding', 'transfer-encoding'];

const withCache = (definition: any, options = {}) =>
  Cached(definition, { audience: 'everyone', ...options });

/** Runs one app without the cache and twice with it, and compares the answers. */
export function useDifferential() {
  const apps = useNestApps();

  async function send({ http }: Awaited<ReturnType<typeof apps.start>>, ask: Ask) {
    const [path, headers] = typeof ask === 'string' ? [ask, {}] : ask;
    const response = await http.get(path).set(headers).buffer(true);
    const text: string = response.text ?? String(response.body);
    return { status: response.status, text, headers: response.headers };
  }

  /**
   * Expects each request's miss, near hit and Redis hit to be the uncached answer, and gives those
   * answers. `tier` tells how the second process answered, and `uncached` why any call was.
   */
  async function expectSame(adapter: Adapter, build: Build, ...asks: Ask[]) {
    const plain = await apps.start({ adapter, ...build(() => () => {}) });
    const options = { adapter, ...build(withCache) };
    const [one, other] = [await apps.start(options), await apps.start(options)];
    const answers = [];
    for (const ask of asks) {
      const expected = await send(plain, ask);
      const ignored = [...INCIDENTAL, ...ADDED.filter((name) => !(name in expected.headers))];
      const comparable = ({ headers, ...rest }: typeof expected) => ({
        ...rest,
        ask,
        headers: Object.entries(headers)
          .filter(([name]) => !ignored.includes(name))
          .map(([name, value]) => `${name}: ${String(value).replace(/(, )?Accept-Encoding$/i, '')}`)
          .sort(),
      });
      const cached = [await send(one, ask), await send(one, ask), await send(other, ask)];
      for (const each of cached) expect(comparable(each)).toEqual(comparable(expected));
      const { headers } = cached[2]!;
      answers.push({
        ...expected,
        headers,
        tier: /detail=(\w+)/.exec(headers['cache-status']!)?.[1],
        uncached: [...one.uncached.splice(0), ...other.uncached.splice(0)],
      });
    }
    return answers;
  }

  /** Expects the uncached answer from a cold cache and a warm one, each reported with this reason. */
  async function expectUncached(adapter: Adapter, build: Build, ask: Ask, reason: RegExp) {
    const answer = (await expectSame(adapter, build, ask))[0]!;
    expect(answer.headers['cache-status']).toBe('StampedeCache; fwd=bypass');
    expect(answer.uncached).toEqual(
      [reason, reason, reason].map((each) => expect.stringMatching(each)),
    );
    return answer;
  }

  return { apps, expectSame, expectUncached };
}

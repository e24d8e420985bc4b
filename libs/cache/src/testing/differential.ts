import { Catch, type ArgumentsHost } from '@nestjs/common';
import { BaseExceptionFilter } from '@nestjs/core';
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

  return {
    apps,

    /**
     * Expects each request's miss, near hit and Redis hit to be the uncached answer, and gives those
     * answers. `tier` tells how the second process answered.
     */
    expectSame: async (adapter: Adapter, build: Build, ...asks: Ask[]) => {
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
            .map(
              ([name, value]) => `${name}: ${String(value).replace(/(, )?Accept-Encoding$/i, '')}`,
            )
            .sort(),
        });
        const cached = [await send(one, ask), await send(one, ask), await send(other, ask)];
        for (const each of cached) expect(comparable(each)).toEqual(comparable(expected));
        const { headers } = cached[2]!;
        answers.push({
          ...expected,
          headers,
          tier: /detail=(\w+)/.exec(headers['cache-status']!)?.[1],
        });
      }
      return answers;
    },

    /** Expects a 500 from a cold cache and a warm one, whose logged error has this message. */
    expectRefusal: async (adapter: Adapter, build: Build, ask: Ask, message: RegExp) => {
      const errors: Error[] = [];
      @Catch()
      class Recording extends BaseExceptionFilter {
        override catch(error: Error, host: ArgumentsHost) {
          errors.push(error);
          super.catch(error, host);
        }
      }
      const built = build(withCache);
      const configure = async (app: any) => {
        app.useGlobalFilters(new Recording(app.getHttpAdapter()));
        await built.configure?.(app);
      };
      const options = { adapter, ...built, configure };
      const [one, other] = [await apps.start(options), await apps.start(options)];
      for (const app of [one, one, other]) {
        const { status, text } = await send(app, ask);
        expect([status, JSON.parse(text).message]).toEqual([500, 'Internal server error']);
        expect(errors.pop()?.message).toMatch(message);
      }
    },
  };
}

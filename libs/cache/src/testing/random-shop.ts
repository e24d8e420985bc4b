import { AsyncLocalStorage } from 'node:async_hooks';
import {
  Body,
  ClassSerializerInterceptor,
  Controller,
  Get,
  Injectable,
  NotFoundException,
  Param,
  Put,
  Query,
  Scope,
  ValidationPipe,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import { Exclude, Transform, Type } from 'class-transformer';
import { IsOptional } from 'class-validator';
import fc from 'fast-check';
import { map } from 'rxjs';
import { defineCache } from '../core/definition.js';
import * as decorators from '../nest/decorators.js';
import { classCodec } from '../values/codecs.js';
import type { AppOptions } from './nest-app.js';

const role = new AsyncLocalStorage<string>();

class Entity {
  @Exclude() cost = 7;
  @Transform(({ value }) => (role.getStore() === 'admin' ? value : '***')) phone = '555-0100';
}

class SelfMasking {
  toJSON() {
    return { ...(this as object), seenBy: role.getStore() };
  }
}

class RowQuery {
  @IsOptional() lang?: string;
  @IsOptional() @Type(() => Number) limit?: number;
}

const VALUES = {
  plain: (fields: object) => fields,
  dated: (fields: object) => ({ ...fields, at: new Date(5) }),
  entity: (fields: object) => Object.assign(new Entity(), fields),
  masking: (fields: object) => Object.assign(new SelfMasking(), fields),
  counted: (fields: object) => ({ ...fields, hits: Object.assign(['a'], { total: 9 }) }),
  marked: (fields: object) => ({ ...fields, [Symbol.for('mark')]: 'marked' }),
};

const PIPES = {
  none: () => [],
  converting: () => [new ValidationPipe({ transform: true })],
  stripping: () => [new ValidationPipe({ transform: true, whitelist: true })],
};

const cut = ({ name, lang, sizes }: any, { limit = 3 }: any) => ({
  name,
  lang,
  sizes: sizes.slice(0, Number(limit)),
});
const VIEWS: Record<string, { view?: (row: any, input: any) => unknown; viewInputs?: string[] }> = {
  none: {},
  declared: { view: cut, viewInputs: ['limit'] },
  undeclared: { view: cut },
  fickle: { view: (row, input) => [cut(row, input), row.name === 'new' ? input.lang : 0] },
};

const mapping = (change: (body: any) => unknown) => ({
  intercept: (_: unknown, next: any) => next.handle().pipe(map(change)),
});
const INTERCEPTORS = {
  none: () => [],
  serializer: () => [new ClassSerializerInterceptor(new Reflector())],
  changing: () => [mapping((body) => Object.assign(body, { visits: (body.visits ?? 0) + 1 }))],
  inspecting: () => [
    mapping((body) => [body, body.at?.getTime(), body.hits?.total, body[Symbol.for('mark')]]),
  ],
};

const SCOPES = { singleton: Scope.DEFAULT, transient: Scope.TRANSIENT };

const keyOf = <Table extends object>(table: Table) =>
  fc.constantFrom(...(Object.keys(table) as (keyof Table)[]));

export const shopShape = fc.record({
  value: keyOf(VALUES),
  pipes: keyOf(PIPES),
  view: keyOf(VIEWS),
  interceptors: keyOf(INTERCEPTORS),
  scope: keyOf(SCOPES),
  hasCodec: fc.boolean(),
  shares: fc.boolean(),
  dropsPagesBy: fc.constantFrom('definition', 'tag'),
  dropsPagesFirst: fc.boolean(),
});
export type ShopShape = typeof shopShape extends fc.Arbitrary<infer Shape> ? Shape : never;

/** What an app does in the place of each decorator if it has no cache. */
const BY_HAND: any = {
  Cacheable: () => () => {},
  Invalidates: () => () => {},
  InvalidatesAll: () => () => {},
  InvalidatesTag: () => () => {},
  Loads: () => () => {},
  Cached:
    (_: unknown, { view = (row: unknown) => row }: any) =>
    (_target: unknown, _name: unknown, descriptor: any) => {
      const handler = descriptor.value;
      descriptor.value = async function (first: unknown, query: object) {
        return view(await handler.call(this, first, query), { ...query });
      };
    },
};

/** An app of that shape, with a database of its own. Its definitions are strict, as a database is. */
export function randomShop(shape: ShopShape, isCached: boolean) {
  const { Cached, Cacheable, Invalidates, InvalidatesAll, InvalidatesTag, Loads } = isCached
    ? decorators
    : BY_HAND;
  const names = new Map([['1', 'old']]);
  const codec = shape.hasCodec ? classCodec([Entity, SelfMasking]) : undefined;
  const strict = { fresh: '10m', near: false, codec } as const;
  const row = defineCache<any, any>({ name: 'row', key: ({ id }) => [id], ...strict });
  const page = defineCache<any, any>({
    name: 'page',
    key: ({ page }) => [page],
    tags: () => ['pages'],
    ...strict,
  });
  const drops = [
    Invalidates(row, (id: string) => ({ id })),
    shape.dropsPagesBy === 'tag' ? InvalidatesTag(() => 'pages') : InvalidatesAll(page),
  ];
  const [upper, lower] = shape.dropsPagesFirst ? drops.toReversed() : drops;
  const loads = shape.shares ? Loads(row) : () => {};

  @Injectable({ scope: SCOPES[shape.scope] })
  class Rows {
    tenant = 'main';

    @loads
    @Cacheable(row)
    async find({ id, lang = 'en' }: any) {
      const [name, { tenant }] = [names.get(String(id)), this];
      if (!name) throw new NotFoundException(`No ${typeof id} ${id} in ${lang}.`);
      return VALUES[shape.value]({ id, name, lang, tenant, sizes: ['s', 'm', 'l'] });
    }

    @Cacheable(page)
    async list({ page }: any) {
      return { page, names: [...names.values()] };
    }

    @upper
    @lower
    async rename(id: string, name: string) {
      names.set(id, name);
      if (name === 'refused') throw new NotFoundException('Refused after the commit.');
      return this.find({ id });
    }
  }

  @Controller()
  class Shop {
    constructor(private readonly rows: Rows) {}

    @Get('rows/:id')
    @Cached(row, { audience: 'everyone', ...VIEWS[shape.view] })
    find(@Param('id') id: string, @Query() query: RowQuery) {
      return this.rows.find(query.lang ? { id, lang: query.lang } : { id });
    }

    @Get('pages/:page')
    @Cached(page, { audience: ({ headers }: any) => headers.from })
    async list(@Param('page') page: string) {
      return { for: role.getStore(), ...(await this.rows.list({ page })) };
    }

    @Put('rows/:id')
    rename(@Param('id') id: string, @Body('name') name: string) {
      return this.rows.rename(id, name);
    }
  }

  const options = (): AppOptions => ({
    controllers: [Shop],
    providers: [Rows],
    pipes: PIPES[shape.pipes](),
    configure: (app) =>
      app
        .use(({ headers }: any, _: unknown, next: () => void) => role.run(headers.from, next))
        .useGlobalInterceptors(...INTERCEPTORS[shape.interceptors]()),
  });
  /** Only an instance that is not the singleton can have a tenant of its own. */
  const rowsOf = async (app: any, tenant: string): Promise<Rows> =>
    shape.scope === 'singleton'
      ? app.get(Rows)
      : Object.assign(await app.resolve(Rows), { tenant });
  return { options, rowsOf };
}

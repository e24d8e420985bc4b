// The default Jest set-up of Nest 10 and 11 cannot resolve a relative import that ends in `.js`.
import { Injectable, type DynamicModule } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { Cacheable, classCodec, defineCache } from 'nestjs-stampede-cache';
import { AppModule } from './app.module';
import { cachingInMemory, cachingOff } from './caching-in-tests';

class Account {
  openedAt: Date = new Date(0);
  balance: bigint = 2n ** 60n;
  limits: Map<string, number> = new Map([['day', 5]]);
}

const account = defineCache<string, Account>({
  name: 'account',
  key: (id) => [id],
  fresh: '1m',
  codec: classCodec([Account]),
});

@Injectable()
class Accounts {
  loads: number = 0;

  @Cacheable(account)
  async find(_id: string): Promise<Account> {
    this.loads++;
    return new Account();
  }
}

it.each<[string, DynamicModule[], number]>([
  ['without the module', [], 2],
  ['with the cache off', [cachingOff], 2],
  ['with the cache in memory', [cachingInMemory], 1],
])('gives an instance back %s', async (_name, imports, loads) => {
  const module = await Test.createTestingModule({ imports, providers: [Accounts] }).compile();
  await module.init();
  const accounts = module.get(Accounts);
  expect(await accounts.find('a')).toStrictEqual(new Account());
  expect(await accounts.find('a')).toStrictEqual(new Account());
  expect(accounts.loads).toBe(loads);
  await module.close();
});

it('caches the generated route', async () => {
  const module = await Test.createTestingModule({ imports: [AppModule] }).compile();
  const app = module.createNestApplication();
  await app.listen(0, '127.0.0.1');
  await fetch(await app.getUrl());
  const { headers } = await fetch(await app.getUrl());
  await app.close();
  expect(headers.get('cache-status')).toMatch(/hit/);
});

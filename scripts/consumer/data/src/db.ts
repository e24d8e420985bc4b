import { setTimeout } from 'node:timers/promises';
import { Team, User } from './entities.js';

export interface Product {
  shop: string;
  id: string;
  load: number;
}

export interface Rates {
  currency: string;
  load: number;
}

export interface Price {
  id: string;
  cents: number;
  load?: number;
}

export interface Token {
  expiresAt: number;
}

const titles = new Map([[1, 'Draft']]);
const names = new Map([['1', 'Ada']]);

/** The manual's data access. Each answer has a random `load`, which tells one load from another. */
export const db = {
  ratesDelayMs: 0,
  product: async (shop: string, id: string): Promise<Product> => ({
    shop,
    id,
    load: Math.random(),
  }),
  orders: async (user: string, status: string): Promise<object> => ({
    user,
    status,
    load: Math.random(),
  }),
  rates: (currency: string): Promise<Rates> =>
    setTimeout(db.ratesDelayMs, { currency, load: Math.random() }),
  user: async (id: string): Promise<User | null> => {
    if (!names.has(id)) return null;
    const team = Object.assign(new Team(), { name: 'Core' });
    return Object.assign(new User(), { id, name: names.get(id), team, load: Math.random() });
  },
  prices: async (ids: string[]): Promise<Price[]> => {
    const load = Math.random();
    return ids.filter((id) => id !== 'gone').map((id) => ({ id, cents: 100, load }));
  },
  issueToken: async (): Promise<Token> => ({ expiresAt: Date.now() + 2000 }),
  renameUser: async (id: string, name: string): Promise<void> => void names.set(id, name),
  total: async (): Promise<number> => Math.random(),
  articles: async (page: number): Promise<object> => ({
    page,
    titles: [...titles.values()],
    load: Math.random(),
  }),
  article: async (id: number): Promise<object> => ({ title: titles.get(id), load: Math.random() }),
  retitle: async (id: number, title: string): Promise<void> => void titles.set(id, title),
  discount: async (_shop: string): Promise<void> => {},
};

import { readFileSync } from 'node:fs';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { Settings } from '../settings/settings.js';
import type { TrendingWindow } from '../settings/windows.js';
import { trendingKey } from '../trending/trending.caches.js';

const FOLDER = new URL('../../public/', import.meta.url);

const ASSETS = {
  'main.js': 'text/javascript',
  'address.js': 'text/javascript',
  'block.js': 'text/javascript',
  'cache.js': 'text/javascript',
  'dom.js': 'text/javascript',
  'picture.js': 'text/javascript',
  'trouble.js': 'text/javascript',
  'style.css': 'text/css',
  'icon.svg': 'image/svg+xml',
};

const HEADERS = {
  // Nothing comes from another host, nothing inline runs, and no string can become markup.
  'content-security-policy':
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; " +
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
  'x-content-type-options': 'nosniff',
  // The files' names are the same in every release.
  'cache-control': 'no-cache',
};

/** The page at `/` and its files under `/page`. They are read once, so a missing one stops the start. */
export function servePage(app: NestFastifyApplication): void {
  const fastify = app.getHttpAdapter().getInstance();
  const serve = (path: string, type: string, body: string): void => {
    const headers = { ...HEADERS, 'content-type': `${type}; charset=utf-8` };
    fastify.get(path, (_request, reply) => void reply.headers(headers).send(body));
  };

  // No character that a namespace or a window may have needs escaping for HTML or a shell.
  const { cacheNamespace, windows, defaultWindow } = app.get(Settings);
  const keyOf = ({ name }: TrendingWindow): string => trendingKey(cacheNamespace, { window: name });
  const choices = windows.map((each) => choiceOf(each, keyOf(each), each === defaultWindow));
  serve('/', 'text/html', read('index.html').replace('{{windows}}', choices.join('')));
  for (const [name, type] of Object.entries(ASSETS)) serve(`/page/${name}`, type, read(name));
}

function choiceOf({ name }: TrendingWindow, key: string, isChosen: boolean): string {
  const label = `${parseInt(name)} ${name.endsWith('h') ? 'hour' : 'day'}${parseInt(name) === 1 ? '' : 's'}`;
  const input = `type="radio" autocomplete="off" name="window" value="${name}" data-key="${key}"`;
  return `<label><input ${input}${isChosen ? ' checked' : ''} />${label}</label>`;
}

function read(name: string): string {
  return readFileSync(new URL(name, FOLDER), 'utf8');
}

import { fill, find } from './dom.js';

/** @typedef {{ window: string, generatedAt: string }} Ranking */

/** @type {Record<string, [name: string, meaning: string] | undefined>} */
const SOURCES = {
  near: ['Memory', 'The process that answered had its own copy of the ranking.'],
  redis: ['Redis', 'The ranking came from Redis, which all processes share.'],
  stale: ['Stale copy', 'The last ranking is served while one process rebuilds it.'],
  miss: ['Postgres', 'There was no copy of the ranking, so this request waited for it.'],
};
/** @type {Record<string, string | undefined>} */
const BAR_KINDS = { stale: 'stale', miss: 'waited' };
const BARS = 30;
/** The time of a bar of full height. The scale is logarithmic. */
const TALLEST_MS = 2000;

/** @type {Date | undefined} */
let newest;

/**
 * Shows how one request was answered.
 * @param {Ranking} ranking
 * @param {Headers} headers
 * @param {number} takenMs
 */
export function showAnswer(ranking, headers, takenMs) {
  const { tier, ttl } = parseStatus(headers.get('cache-status') ?? '');
  // The server's clock, since the visitor's may be wrong.
  const now = Date.parse(headers.get('date') ?? '') || Date.now();
  const builtAt = new Date(ranking.generatedAt);
  const taken = `${Math.round(takenMs)} ms`;
  const [source, meaning] = SOURCES[tier] ?? ['–', ''];
  fill({
    '#source': source,
    '#meaning': meaning,
    '#taken': taken,
    '#age': duration((now - builtAt.getTime()) / 1000),
    '#next': ttl === undefined ? '–' : ttl < 0 ? 'Due now' : duration(ttl),
  });

  // Pods learn of a rebuild at different moments, so an older ranking may follow a newer one.
  const isRebuilt = newest !== undefined && builtAt > newest;
  if (isRebuilt || newest === undefined) newest = builtAt;
  if (isRebuilt) {
    fill({ '#rebuilt': `Rebuilt at ${builtAt.toLocaleTimeString()}, served in ${taken}.` });
  }
  addBar(BAR_KINDS[tier] ?? (isRebuilt ? 'rebuilt' : 'fresh'), takenMs);
}

/** Clears the figures, which would otherwise pass for those of the request that failed. */
export function showNoAnswer() {
  clearFigures('No answer');
  addBar('failed', 0);
}

/** Forgets the answers so far, which were about another view. */
export function clearAnswers() {
  newest = undefined;
  clearFigures('Loading…');
  fill({ '#rebuilt': 'This page asks again every two seconds.' });
  find('#history').replaceChildren();
}

/** @param {string} source */
function clearFigures(source) {
  fill({ '#source': source, '#meaning': '', '#taken': '–', '#age': '–', '#next': '–' });
}

/**
 * Reads this service's member of a `Cache-Status` header, to which a CDN may add its own.
 * @param {string} header
 */
function parseStatus(header) {
  const hit = /StampedeCache; hit; ttl=(-?\d+); detail=(\w+)/.exec(header);
  if (hit) return { tier: hit[2], ttl: Number(hit[1]) };
  return { tier: header.includes('StampedeCache; fwd=miss') ? 'miss' : 'unknown' };
}

/**
 * @param {string} kind
 * @param {number} takenMs
 */
function addBar(kind, takenMs) {
  const bar = document.createElement('span');
  bar.dataset.kind = kind;
  bar.style.height = `${Math.min(1, Math.log1p(takenMs) / Math.log1p(TALLEST_MS)) * 100}%`;
  const history = find('#history');
  history.append(bar);
  if (history.childElementCount > BARS) history.firstElementChild?.remove();
}

/** @param {number} seconds */
function duration(seconds) {
  const total = Math.max(0, Math.round(seconds));
  return total < 60 ? `${total} s` : `${Math.floor(total / 60)} min ${total % 60} s`;
}

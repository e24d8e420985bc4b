import { addressOf, choices, currentView, routeOf } from './address.js';
import { clearBlock, showHome, showShelf } from './block.js';
import { clearAnswers, showAnswer, showNoAnswer } from './cache.js';
import { fill, find } from './dom.js';
import { ailments, refusalOf } from './trouble.js';

/**
 * @typedef {import('./block.js').Home} Home
 * @typedef {import('./block.js').Shelf} Shelf
 */

const POLL_MS = 2000;
const TIMEOUT_MS = 10_000;

let turn = new AbortController();
let timer = 0;

/** Starts over for the view in the address, so that nothing of another stands under its label. */
function open() {
  const view = currentView();
  const choice = choices().find(({ value }) => value === view.window);
  if (choice) choice.checked = true;
  for (const key of document.querySelectorAll('.key')) key.textContent = choice?.dataset.key ?? '';
  find('#json').setAttribute('href', routeOf(view));
  find('#all').setAttribute('href', addressOf({ ...view, category: null }));
  find('#all').hidden = view.category === null;
  // The commands drop the ranking of the categories, of which a shelf's figures say nothing.
  find('#stampede').hidden = view.category !== null;
  clearBlock();
  clearAnswers();
  showProblems([]);
  find('#loading').hidden = false;
  void poll();
}

/** Asks now, and again after each answer. One round runs at a time, and none in a hidden tab. */
async function poll() {
  clearTimeout(timer);
  turn.abort();
  if (document.hidden) return;
  turn = new AbortController();
  const { signal } = turn;
  const limited = AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]);
  const problems = await Promise.all([
    load(limited).catch(() => (signal.aborted ? [] : unanswered('The service does not answer.'))),
    ailments(limited),
  ]);
  if (signal.aborted) return;
  showProblems(problems.flat());
  timer = setTimeout(() => void poll(), POLL_MS);
}

/**
 * Draws the view, and resolves to what is wrong with the answer.
 * @param {AbortSignal} signal
 * @returns {Promise<string[]>}
 */
async function load(signal) {
  const startedAt = performance.now();
  // Past the browser's cache, so that the time and the headers are the service's.
  const response = await fetch(routeOf(currentView()), { cache: 'no-store', signal });
  if (!response.ok) return unanswered(await refusalOf(response, signal));
  /** @type {unknown} */
  const body = await response.json();
  const answer = /** @type {Home | Shelf} */ (body);
  find('#loading').hidden = true;
  showAnswer(answer, response.headers, performance.now() - startedAt);
  const listings = 'categories' in answer ? showHome(answer) : showShelf(answer);
  return listings.some(({ priceCents }) => priceCents === null)
    ? ['Prices are withheld, because the service cannot confirm that they are current.']
    : [];
}

/** @param {string} cause */
function unanswered(cause) {
  find('#loading').hidden = true;
  showNoAnswer();
  return [cause, ...(find('#cards').hasChildNodes() ? ['Below is its last answer.'] : [])];
}

/** @param {string[]} sentences */
function showProblems(sentences) {
  fill({ '#problem': sentences.join(' ') });
  find('.cache').classList.toggle('troubled', sentences.length > 0);
}

find('#windows').addEventListener('change', ({ target }) => {
  const { value } = /** @type {HTMLInputElement} */ (target);
  history.pushState(null, '', addressOf({ ...currentView(), window: value }));
  open();
});
addEventListener('popstate', open);
document.addEventListener('visibilitychange', () => void poll());
// On a phone the commands are folded, so that they stay beside their result without hiding the block.
find('#stampede').toggleAttribute('open', matchMedia('(width >= 56rem)').matches);
open();

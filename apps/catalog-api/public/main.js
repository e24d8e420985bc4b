import { showBlock } from './block.js';
import { showAnswer, showNoAnswer } from './cache.js';
import { fill, find } from './dom.js';

/** @typedef {import('./cache.js').Ranking & { categories: import('./block.js').Category[] }} Home */

const POLL_MS = 2000;
const TIMEOUT_MS = 15_000;

let turn = new AbortController();
let timer = 0;

function chosenWindow() {
  return /** @type {HTMLInputElement} */ (find('#windows :checked'));
}

function homeUrl() {
  return `home?window=${chosenWindow().value}`;
}

/** Asks now, and again after each answer. One request runs at a time, and none in a hidden tab. */
async function poll() {
  clearTimeout(timer);
  turn.abort();
  if (document.hidden) return;
  turn = new AbortController();
  const { signal } = turn;
  try {
    await load(AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]));
  } catch {
    if (signal.aborted) return;
    showProblem('The service does not answer.');
  }
  timer = setTimeout(() => void poll(), POLL_MS);
}

/** @param {AbortSignal} signal */
async function load(signal) {
  const startedAt = performance.now();
  // Past the browser's cache, so that the time and the headers are the service's.
  const response = await fetch(homeUrl(), { cache: 'no-store', signal });
  if (!response.ok) return showProblem(`The service answered ${response.status}.`);
  /** @type {unknown} */
  const body = await response.json();
  const home = /** @type {Home} */ (body);
  showAnswer(home, response.headers, performance.now() - startedAt);
  showBlock(home.categories);
  fill({ '#problem': '' });
}

/** @param {string} cause */
function showProblem(cause) {
  const isOld = find('#categories').hasChildNodes();
  fill({ '#problem': `${cause} Trying again.${isOld ? ' Below is its last answer.' : ''}` });
  showNoAnswer();
}

find('#windows').addEventListener('change', () => {
  find('#json').setAttribute('href', homeUrl());
  for (const key of document.querySelectorAll('.key')) {
    key.textContent = chosenWindow().getAttribute('data-key');
  }
  void poll();
});
document.addEventListener('visibilitychange', () => void poll());
void poll();

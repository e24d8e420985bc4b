import { find } from './dom.js';

// What the page shows is kept in its address, so that reloading, Back and a shared link all work.

/** @typedef {{ window: string, category: string | null }} View */

/** @returns {View} */
export function currentView() {
  const parameters = new URLSearchParams(location.search);
  const asked = parameters.get('window')?.toLowerCase();
  const chosen = choices().find(({ value }) => value === asked);
  const usual = /** @type {HTMLInputElement} */ (find('#windows [checked]'));
  return { window: (chosen ?? usual).value, category: parameters.get('category') || null };
}

export function choices() {
  return [...find('#windows').querySelectorAll('input')];
}

/** @param {View} view */
export function addressOf({ window, category }) {
  return `?${new URLSearchParams(category === null ? { window } : { window, category })}`;
}

/** @param {View} view */
export function routeOf({ window, category }) {
  const path = category === null ? 'home' : `shelves/${encodeURIComponent(category)}`;
  return `${path}?window=${window}`;
}

import { addressOf } from './address.js';
import { copyOf, find } from './dom.js';
import { emojiOf, firstCharacter, showImage } from './picture.js';

/**
 * @typedef {import('./picture.js').Pictured} Pictured
 * @typedef {import('./cache.js').Ranking} Ranking
 * @typedef {{ priceCents: number | null, stock: number | null }} Offer
 * @typedef {Pictured & Offer & { id: string, title: string }} Listing
 * @typedef {Pictured & { slug: string, name: string }} Category
 * @typedef {object} Figures
 * @property {number} rank
 * @property {number} score
 * @property {number} salesCount
 * @property {number} previousSalesCount
 * @typedef {Category & Figures & { listings: Listing[] }} RankedCategory
 * @typedef {Ranking & { categories: RankedCategory[] }} Home
 * @typedef {Ranking & { category: Category, listings: Listing[] }} Shelf
 */

const LOW_STOCK = 5;
const whole = new Intl.NumberFormat('en');
/** The service does not know the shop's currency, so a price has no symbol. */
const money = new Intl.NumberFormat('en', { minimumFractionDigits: 2 });
const factor = new Intl.NumberFormat('en', {
  minimumSignificantDigits: 4,
  maximumSignificantDigits: 4,
});

let shown = '';

export function clearBlock() {
  draw(null, () => []);
  find('#formula').hidden = true;
  find('#empty').hidden = true;
}

/**
 * Returns the listings that it shows.
 * @param {Home} home
 */
export function showHome({ window, categories }) {
  draw(categories, () => categories.map((category) => rankedCard(category, window)));
  find('#formula').hidden = categories.length === 0;
  find('#empty').hidden = categories.length > 0;
  return categories.flatMap(({ listings }) => listings);
}

/**
 * Returns the listings that it shows.
 * @param {Shelf} shelf
 */
export function showShelf({ category, listings }) {
  draw([category, listings], () => [card('#shelf', category, listings)]);
  return listings;
}

/**
 * Draws the cards only if their data has changed, so that polling keeps the visitor's selection.
 * @param {unknown} data
 * @param {() => Node[]} cards
 */
function draw(data, cards) {
  const json = JSON.stringify(data);
  if (json === shown) return;
  shown = json;
  const list = find('#cards');
  const rows = () => [...list.querySelectorAll('details')];
  const opened = rows().flatMap(({ open, dataset }) => (open ? [dataset.id] : []));
  list.replaceChildren(...cards());
  for (const each of rows()) each.open = opened.includes(each.dataset.id);
}

/**
 * @param {RankedCategory} category
 * @param {string} window
 */
function rankedCard(category, window) {
  const { rank, slug, score, salesCount, previousSalesCount, listings } = category;
  // The score's formula, as in docs/api.md. The API rounds the mean rating, so its factor is derived.
  const volume = Math.sqrt(salesCount);
  const growth = (salesCount + 10) / (previousSalesCount + 10);
  const sales = `${whole.format(salesCount)} ${salesCount === 1 ? 'sale' : 'sales'}`;
  const copy = card('#category', category, listings, {
    '.rank': `#${rank}`,
    '.sales': `${sales}, ${whole.format(previousSalesCount)} the window before`,
    '.volume': factor.format(volume),
    '.growth': factor.format(growth),
    '.rating': factor.format(score / volume / growth),
    '.score': factor.format(score),
  });
  find('.name', copy).setAttribute('href', addressOf({ window, category: slug }));
  return copy;
}

/**
 * @param {string} template
 * @param {Category} category
 * @param {Listing[]} listings
 * @param {Record<string, string>} texts
 */
function card(template, category, listings, texts = {}) {
  const picture = emojiOf(category) || firstCharacter(category.name);
  const copy = copyOf(template, { '.picture': picture, '.name': category.name, ...texts });
  showImage(category, find('.picture', copy));
  find('.listings', copy).append(...listings.map((listing) => row(listing, picture)));
  find('.none', copy).hidden = listings.length > 0;
  return copy;
}

/**
 * @param {Listing} listing
 * @param {string} categoryPicture Not repeated on each row.
 */
function row(listing, categoryPicture) {
  const { id, title, priceCents, stock } = listing;
  const emoji = emojiOf(listing);
  const copy = copyOf('#listing', {
    '.emoji': emoji === categoryPicture ? '' : emoji,
    '.title': title,
    '.stock': stock !== null && stock <= LOW_STOCK ? `${stock} left` : '',
    // As text, since dividing the largest prices by 100 would lose a cent.
    '.price':
      priceCents === null
        ? 'No price now'
        : money.format(/** @type {`${number}`} */ (`${priceCents}e-2`)),
    '.id': id,
  });
  showImage(listing, find('.emoji', copy));
  find('details', copy).dataset.id = id;
  find('.id', copy).setAttribute('href', `listings?ids=${encodeURIComponent(id)}`);
  return copy;
}

import { copyOf, find } from './dom.js';

/**
 * @typedef {{ attributes?: { emoji?: unknown } }} Pictured
 * @typedef {Pictured & { title: string, priceCents: number | null, stock: number | null }} Listing
 * @typedef {object} Figures
 * @property {number} rank
 * @property {number} score
 * @property {number} salesCount
 * @property {number} previousSalesCount
 * @property {number} reviewCount
 * @property {number | null} averageRating
 * @typedef {Pictured & Figures & { name: string, listings: Listing[] }} Category
 */

const LOW_STOCK = 5;
const whole = new Intl.NumberFormat('en');
/** The service does not know the shop's currency, so a price has no symbol. */
const decimal = new Intl.NumberFormat('en', { minimumFractionDigits: 2, maximumFractionDigits: 2 });

let shown = '';

/**
 * Draws the block if it has changed, so that polling keeps the visitor's selection.
 * @param {Category[]} categories
 */
export function showBlock(categories) {
  const json = JSON.stringify(categories);
  if (json === shown) return;
  shown = json;
  find('#categories').replaceChildren(...categories.map(card));
  find('#formula').hidden = categories.length === 0;
  find('#empty').hidden = categories.length > 0;
}

/** @param {Category} category */
function card(category) {
  const { rank, name, score, salesCount, previousSalesCount, listings } = category;
  const { volume, growth, rating } = factorsOf(category);
  const picture = emojiOf(category) || firstCharacter(name);
  const copy = copyOf('#category', {
    '.picture': picture,
    '.name': name,
    '.rank': `#${rank}`,
    '.sales': `${whole.format(salesCount)} sold, ${whole.format(previousSalesCount)} before`,
    '.volume': decimal.format(volume),
    '.growth': decimal.format(growth),
    '.rating': decimal.format(rating),
    '.score': decimal.format(score),
  });
  find('.listings', copy).append(...listings.map((listing) => row(listing, picture)));
  find('.none', copy).hidden = listings.length > 0;
  return copy;
}

/**
 * @param {Listing} listing
 * @param {string} categoryPicture Not repeated on each row.
 */
function row(listing, categoryPicture) {
  const { title, priceCents, stock } = listing;
  const emoji = emojiOf(listing);
  return copyOf('#listing', {
    '.emoji': emoji === categoryPicture ? '' : emoji,
    '.title': title,
    '.stock': stock !== null && stock <= LOW_STOCK ? `${stock} left` : '',
    '.price': priceCents === null ? 'No price now' : decimal.format(priceCents / 100),
  });
}

/**
 * The score's formula, as in docs/api.md.
 * @param {Figures} figures
 */
function factorsOf({ salesCount, previousSalesCount, reviewCount, averageRating }) {
  return {
    volume: Math.sqrt(salesCount),
    growth: (salesCount + 10) / (previousSalesCount + 10),
    rating: ((averageRating ?? 0) * reviewCount + 20) / (reviewCount + 5) / 5,
  };
}

/**
 * Attributes are the shop's own JSON, so `emoji` may be anything.
 * @param {Pictured} record
 */
function emojiOf({ attributes }) {
  return typeof attributes?.emoji === 'string' ? firstCharacter(attributes.emoji) : '';
}

/** @param {string} text */
function firstCharacter(text) {
  return new Intl.Segmenter().segment(text).containing(0)?.segment ?? '';
}

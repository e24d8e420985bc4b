/** @typedef {{ attributes?: { emoji?: unknown, image?: unknown } }} Pictured */

// Attributes are the shop's own JSON, so either field may be anything.

/** @param {Pictured} record */
export function emojiOf({ attributes }) {
  return typeof attributes?.emoji === 'string' ? firstCharacter(attributes.emoji) : '';
}

/** @param {string} text */
export function firstCharacter(text) {
  return new Intl.Segmenter().segment(text).containing(0)?.segment ?? '';
}

/**
 * Puts the record's image in the frame once it has loaded, unless it would come from another host.
 * @param {Pictured} record
 * @param {HTMLElement} frame
 */
export function showImage({ attributes }, frame) {
  const source = attributes?.image;
  if (typeof source !== 'string' || !URL.canParse(source, location.href)) return;
  const { href, origin } = new URL(source, location.href);
  if (origin !== location.origin && !href.startsWith('data:image/')) return;
  const image = Object.assign(new Image(), { alt: '', src: href });
  image.addEventListener('load', () => frame.replaceChildren(image));
}

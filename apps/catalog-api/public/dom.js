/**
 * The element that the page's own markup is known to have.
 * @param {string} selector
 * @param {ParentNode} root
 */
export function find(selector, root = document) {
  return /** @type {HTMLElement} */ (root.querySelector(selector));
}

/**
 * Sets the text at each selector. All data reaches the page here, so none of it can be markup.
 * Text that is the same is left alone, or a screen reader would repeat it.
 * @param {Record<string, string>} texts
 * @param {ParentNode} root
 */
export function fill(texts, root = document) {
  for (const [selector, text] of Object.entries(texts)) {
    const element = find(selector, root);
    if (element.textContent !== text) element.textContent = text;
  }
}

/**
 * A filled copy of a template.
 * @param {string} selector
 * @param {Record<string, string>} texts
 */
export function copyOf(selector, texts) {
  const template = /** @type {HTMLTemplateElement} */ (find(selector));
  const copy = document.importNode(template.content, true);
  fill(texts, copy);
  return copy;
}

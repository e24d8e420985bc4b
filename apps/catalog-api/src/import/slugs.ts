import { hash } from 'node:crypto';
import slugify from '@sindresorhus/slugify';
import { slug } from '../records/fields.js';
import { option, quote, Unreadable } from './faults.js';
import { listOf } from './lists.js';

const LONGEST_SLUG = 64;
const HASH_LENGTH = 8;

/** Gives a function that keeps a slug as it is, and makes one of a name such as `Clothing > Hoodies`. */
export function slugReader(field: string): (text: string) => string | Unreadable {
  const known = new Map<string, string | Unreadable>();
  const owners = new Map<string, string>();
  const read = (text: string): string | Unreadable => {
    const made = slug.safeParse(text).success ? text : slugOf(text);
    const owner = owners.get(made) ?? text;
    owners.set(made, owner);
    if (owner.toLowerCase() === text.toLowerCase()) return made;
    const translate = option(
      '--translate',
      `${field}=${listOf([`${text}:${made}-${known.size + 1}`])}`,
    );
    return new Unreadable(
      `makes the same slug as ${quote(owner)}. Give it its own, as in ${translate}`,
    );
  };
  return (text) => known.get(text) ?? known.set(text, read(text)).get(text)!;
}

/** A name that does not fit, or that loses a part as `陶器 A` and `C++` do, is told from others by its hash. */
function slugOf(name: string): string {
  const words = slugify(name, { decamelize: false });
  const parts = name.match(/[^\P{L}a-zA-Z]+|(?<=\p{L})[+#]/gu) ?? [];
  const isWhole = parts.every((part) => slugify(part));
  if (isWhole && words !== '' && words.length <= LONGEST_SLUG) return words;
  const end = hash('sha1', name.toLowerCase()).slice(0, HASH_LENGTH);
  return [words.slice(0, LONGEST_SLUG - HASH_LENGTH - 1), end].filter(Boolean).join('-');
}

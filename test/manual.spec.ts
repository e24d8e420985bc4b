import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';

/** Installed or generated, and so not part of the manual. */
const IGNORED = /^(\..*|node_modules|dist|coverage|reports)$/;

function pagesIn(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (IGNORED.test(entry.name)) return [];
    if (entry.isDirectory()) return pagesIn(path);
    return path.endsWith('.md') ? [path] : [];
  });
}

/** A page without its code blocks, where a comment would look like a heading. */
function proseOf(page: string): string {
  return readFileSync(page, 'utf8').replaceAll(/^ *```[^]*?^ *```/gm, '');
}

/** The targets of inline links, images and link definitions, other than whole URLs. */
function linksOf(page: string): string[] {
  const prose = proseOf(page).replaceAll(/`[^`\n]*`/g, '');
  const targets = prose.match(/(?<=\]\()[^)\s]+|(?<=^\[[^\]]+\]: +)\S+/gm) ?? [];
  return targets.filter((target) => !/^[a-z]+:/.test(target));
}

/** The anchors that GitHub gives a page's headings. It numbers those that repeat. */
function anchorsOf(page: string): string[] {
  const slugs = (proseOf(page).match(/(?<=^#+ ).+/gm) ?? []).map((heading) =>
    heading
      .toLowerCase()
      .replaceAll(/\]\([^)]*\)|[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, index) => {
    const repeats = slugs.slice(0, index).filter((earlier) => earlier === slug).length;
    return repeats === 0 ? slug : `${slug}-${repeats}`;
  });
}

function resolves(page: string, link: string): boolean {
  const [path, anchor] = link.split('#').map(decodeURIComponent);
  const target = path ? join(dirname(page), path) : page;
  if (!existsSync(target)) return false;
  return !anchor || !target.endsWith('.md') || anchorsOf(target).includes(anchor);
}

it.each(pagesIn('.'))('%s links only to files and headings that exist', (page) => {
  expect(linksOf(page).filter((link) => !resolves(page, link))).toEqual([]);
});

it.each(pagesIn('libs/cache'))('%s ships, and links only to what ships with it', (page) => {
  const { files } = JSON.parse(readFileSync('libs/cache/package.json', 'utf8'));
  const shipped = ['README.md', ...files];
  const paths = [basename(page), ...linksOf(page).map((link) => link.split('#')[0])];
  expect(paths.filter((path) => path && !shipped.includes(path))).toEqual([]);
});

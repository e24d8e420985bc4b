import { readFile, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { markdownTable } from 'markdown-table';
import { format, resolveConfig } from 'prettier';
import { readSetting, type Setting } from './setting.js';

export const DOCS = new URL('../../../../docs/', import.meta.url);

/** A generated part of the page, with its name and its text. All else is written by hand. */
const PART = /<!-- begin (\S+) -->(.*?)<!-- end \1 -->/gs;

/** A part that holds one table, with one or more lines for each name. */
export interface Table {
  readonly part: string;
  /** The first column is for the names. */
  readonly columns: readonly string[];
  /** Every name that exists, in order. The lines of any other are removed. */
  readonly names: readonly string[];
}

type Lines = readonly (readonly string[])[];

/** The page of figures. It names one machine, so a write on another empties all its other parts. */
export class Page {
  constructor(
    private readonly path: string,
    private readonly setting: Setting,
  ) {}

  static async open(): Promise<Page> {
    return new Page(fileURLToPath(new URL('figures.md', DOCS)), await readSetting());
  }

  replace(part: string, markdown: string): Promise<void> {
    return this.edit(part, () => markdown);
  }

  /** Replaces the lines of one name, given without that first cell, and keeps the others'. */
  replaceLines({ part, columns, names }: Table, name: string, lines: Lines): Promise<void> {
    return this.edit(part, (old) => {
      const escaped = lines.map((cells) => cells.map((cell) => cell.replaceAll('|', '\\|')));
      const byName = parseTable(old, columns).set(name, escaped);
      const body = names.flatMap((each) =>
        (byName.get(each) ?? []).map((cells, at) => [at === 0 ? `\`${each}\`` : '', ...cells]),
      );
      return markdownTable([columns, ...body]);
    });
  }

  private async edit(part: string, change: (old: string) => string): Promise<void> {
    const options = { ...(await resolveConfig(this.path)), filepath: this.path };
    const page = await readFile(this.path, 'utf8');
    const parts = new Map([...page.matchAll(PART)].map(([, name, text]) => [name!, text!.trim()]));
    if (!parts.has(part)) throw new Error(`${this.path} has no "<!-- begin ${part} -->" and end`);

    const hardware = (await format(this.setting.hardware, options)).trim();
    if (parts.get('hardware') !== hardware) parts.clear();
    parts.set('hardware', hardware).set('versions', this.setting.versions);
    parts.set(part, change(parts.get(part) ?? ''));
    const edited = page.replace(
      PART,
      (_, name: string) =>
        `<!-- begin ${name} -->\n\n${parts.get(name) ?? ''}\n\n<!-- end ${name} -->`,
    );
    await writeFile(this.path, await format(edited, options));
  }
}

/** A line with no name belongs to the name above it. Lines under other columns are of no use. */
function parseTable(markdown: string, columns: readonly string[]): Map<string, Lines> {
  const [head, , ...body] = markdown.split('\n').map((line) =>
    line
      .split(/(?<!\\)\|/)
      .slice(1, -1)
      .map((cell) => cell.trim()),
  );
  const byName = new Map<string, Lines>();
  if (head?.join() !== columns.join()) return byName;
  let name = '';
  for (const [first, ...cells] of body) {
    name = first?.replaceAll('`', '') || name;
    byName.set(name, [...(byName.get(name) ?? []), cells]);
  }
  return byName;
}

import { mkdir, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import escape from 'escape-html';
import type { Episode } from './episode.js';
import { COLUMNS, rowOf, TEXT_COLUMNS } from './table.js';

const FOLDER = 'reports';

const STYLE = `
  body { max-width: 960px; margin: 2rem auto; padding: 0 1rem; font: 16px/1.5 sans-serif; color: #222 }
  svg { width: 100%; height: auto }
  table { width: 100%; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
  th, td { padding: 0.3rem 0.6rem; border-bottom: 1px solid #ddd; text-align: left; white-space: nowrap }
  tr > :nth-child(n + ${TEXT_COLUMNS + 1}) { text-align: right }`;

export interface Report {
  readonly setup: string;
  readonly verdict: string;
  readonly episodes: readonly Episode[];
  /** As SVG. */
  readonly chart: string;
}

/** Writes a page that needs no other file, and its chart beside it. Returns the page's path. */
export async function writeReport({ setup, verdict, episodes, chart }: Report): Promise<string> {
  const row = (tag: string, cells: readonly string[]): string =>
    `<tr>${cells.map((cell) => `<${tag}>${escape(cell)}</${tag}>`).join('')}</tr>`;
  const page = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Cache stampede drill</title>
<style>${STYLE}</style>
<h1>Cache stampede drill</h1>
<p>${escape(setup)}</p>
<p><strong>${escape(verdict)}</strong></p>
${chart}
<p>Latency is on a logarithmic scale, and is plotted at the time when the requests were due. A dashed line marks an event that the drill caused.</p>
<table>
${row('th', COLUMNS)}
${episodes.map((episode) => row('td', rowOf(episode))).join('\n')}
</table>
<p>Rebuilds, of one aggregate each, and the peak of identical aggregates are Postgres's own record. Latency counts from when a request was due, and includes failed requests. Waited counts the requests that were answered only after a rebuild.</p>
</html>
`;
  const path = resolve(FOLDER, 'incident.html');
  await mkdir(FOLDER, { recursive: true });
  await Promise.all([writeFile(path, page), writeFile(join(FOLDER, 'incident.svg'), chart)]);
  return path;
}

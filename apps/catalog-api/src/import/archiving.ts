import { BadFileError, quoteAll } from './faults.js';
import type { RefusedRow } from './items.js';
import type { Header } from './layout.js';
import type { ImportOptions } from './options.js';

// `--archive-missing` takes the file for the whole assortment. These refuse one that may not be.

/** The listings to archive, `among` those that are active. */
export interface Missing {
  count: number;
  among: number;
  firstIds: string[];
}

export function assertIsNoExcerpt({ isRejects }: Header): void {
  if (!isRejects) return;
  throw new BadFileError({ cause: 'It holds only rejected rows. Leave out --archive-missing' });
}

/** A refused row spares its listing, so that must be known. */
export function assertAllAreNamed(refused: readonly RefusedRow[]): void {
  const nameless = refused.find(({ key }) => key === undefined);
  if (!nameless) return;
  const cause =
    'has no id that can be relied on, so --archive-missing cannot tell what is missing. Mend the row';
  throw new BadFileError([...nameless.faults, { line: nameless.line, cause }]);
}

export function assertFewAreMissing(
  rows: number,
  missing: Missing,
  { force }: ImportOptions,
): void {
  if (rows === 0) {
    throw new BadFileError({
      cause: 'It has no row to import, so --archive-missing would archive every listing.',
    });
  }
  if (force || missing.count <= missing.among / 2) return;
  throw new BadFileError(
    {
      cause: `It lacks ${missing.count} of the ${missing.among} active listings, such as ${quoteAll(missing.firstIds)}.`,
    },
    'If the export is complete, add --force to archive them',
  );
}

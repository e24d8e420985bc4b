import { LRUCache } from 'lru-cache';
import { DateTime } from 'luxon';
import { Unreadable } from './faults.js';
import type { ImportOptions } from './options.js';

type Order = NonNullable<ImportOptions['dateOrder']>;

const YEAR_FIRST = /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)$/;
const YEAR_LAST = /^\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})$/;
const FORMATS: Record<Order, string> = { dmy: 'd M', mdy: 'M d' };
const NAMED_MONTHS = ['d MMM yyyy', 'd MMMM yyyy', 'MMM d yyyy', 'MMMM d yyyy', 'MMM d yy'];
const REMEMBERED_DAYS = 20_000;

/** Turns the date of a time into `yyyy-mm-dd`. */
export class DateReader {
  private readonly known = new LRUCache<string, string | Unreadable | false>({
    max: REMEMBERED_DAYS,
    memoMethod: (text) => this.parse(text) ?? false,
  });
  /** The order of an earlier date that had only one. It is suggested, and never assumed. */
  private seen: Order | undefined;

  constructor(private readonly order?: Order) {}

  /** Undefined if the text has no date's form. */
  read(text: string): string | Unreadable | undefined {
    return this.known.memo(text) || undefined;
  }

  private parse(text: string): string | Unreadable | undefined {
    const parts = YEAR_FIRST.exec(text)?.slice(1);
    if (parts) return parts.map((digits) => digits.padStart(2, '0')).join('-');
    const year = YEAR_LAST.exec(text)?.[1];
    if (year !== undefined) return this.yearLast(text, 'y'.repeat(year.length));
    const named = NAMED_MONTHS.map((format) => inFormat(text, format)).find(Boolean);
    const dayFirst = named ? undefined : inFormat(text, 'd MMM yy');
    if (!dayFirst || this.order) return named ?? dayFirst;
    return new Unreadable('has a short year. If that comes last, add --date-order dmy');
  }

  private yearLast(text: string, year: string): string | Unreadable {
    const read = (order: Order): string | undefined => inFormat(text, `${FORMATS[order]} ${year}`);
    if (this.order) {
      return read(this.order) ?? new Unreadable(`is no date under --date-order ${this.order}`);
    }
    const [dmy, mdy] = [read('dmy'), read('mdy')];
    const date = dmy ?? mdy;
    if (date === undefined) return new Unreadable('is no date of the calendar');
    if (!dmy || !mdy) this.seen = dmy ? 'dmy' : 'mdy';
    const wayIn = `--date-order ${this.seen ?? 'dmy or --date-order mdy'}`;
    if (year === 'yy') return new Unreadable(`has a short year. If that comes last, add ${wayIn}`);
    if (date === (mdy ?? date)) return date;
    return new Unreadable(`could be day-first or month-first. Add ${wayIn}`);
  }
}

function inFormat(text: string, format: string): string | undefined {
  const words = text.replace(/[-/.,\s]+/g, ' ');
  const date = DateTime.fromFormat(words, format, { zone: 'utc', locale: 'en-US' });
  return date.toISODate() ?? undefined;
}

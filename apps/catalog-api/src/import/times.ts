import { LRUCache } from 'lru-cache';
import { DateTime, Info, type Zone } from 'luxon';
import { DateReader } from './dates.js';
import { Unreadable } from './faults.js';
import type { ImportOptions } from './options.js';

const CLOCK = String.raw`(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?:\s*([AP])M)?`;
const OFFSET = String.raw`(Z|UTC|GMT)?(?:([+-]\d\d)(?::?(\d\d))?)?`;
const SHORT_NAME = String.raw`(?![AP]M$)([A-Z]{2,5})`;
const TIME = new RegExp(
  String.raw`^([^:]{6,20}?)(?:(?:T|,?\s+)${CLOCK}\s*(?:${OFFSET}|${SHORT_NAME}))?$`,
  'i',
);
/** Seconds or milliseconds, from 2001 to 2033. Other numbers may be dates without their marks. */
const UNIX_TIME = /^1\d{9}(\d{3})?$/;
/** ICU also knows abbreviations, but its BST is in Bangladesh. */
const ZONE_NAME = /\/|^(UTC|GMT)$|^UTC[+-]/i;
/** Each knows the short names of its own part of the world. */
const LOCALES = ['en-US', 'en-GB', 'en-AU', 'en-IN', 'en-CA', 'en-ZA', 'en-SG', 'ja-JP', 'pt-BR'];
const REMEMBERED_DAYS = 20_000;

const NO_TIME = new Unreadable('must be a time, such as 2025-01-31 09:30:00+01:00');

/** Turns the times of databases and spreadsheets into RFC 3339. The schema judges the result. */
export class TimeReader {
  private readonly zone: Zone | undefined;
  private readonly dates: DateReader;
  private readonly repeatedHour: ImportOptions['repeatedHour'];
  /** Each day's offset, or false if it changes that day. Asking the zone for every row is slow. */
  private readonly dayOffsets = new LRUCache<string, string | false>({
    max: REMEMBERED_DAYS,
    memoMethod: (date) => {
      const first = this.exactOffset(`${date}T00:00:00`);
      return typeof first === 'string' && first === this.exactOffset(`${date}T23:59:59`) && first;
    },
  });

  /** The offsets that the zone has on each day, by their short names. */
  private readonly namedOffsets = new LRUCache<string, Map<string | null, string>>({
    max: REMEMBERED_DAYS,
    memoMethod: (date) => {
      const day = DateTime.fromISO(date, { zone: this.zone });
      const times = LOCALES.flatMap((locale) =>
        [day, day.endOf('day')].map((each) => each.setLocale(locale)),
      );
      return new Map(times.map((time) => [time.offsetNameShort, time.toFormat('ZZ')]));
    },
  });

  constructor({ timezone, dateOrder, repeatedHour }: ImportOptions) {
    this.dates = new DateReader(dateOrder);
    this.repeatedHour = repeatedHour;
    if (timezone === undefined) return;
    const name = timezone.replace(/^(?=[+-])/, 'UTC');
    this.zone = Info.normalizeZone(name);
    if (!ZONE_NAME.test(name) || !this.zone.isValid) {
      throw new Error(`--timezone ${timezone} is unknown. Try Europe/Paris, UTC or +05:30.`);
    }
  }

  read(cell: string): string | Unreadable {
    if (UNIX_TIME.test(cell)) return new Date(Number(cell.padEnd(13, '0'))).toISOString();
    const parts = TIME.exec(cell);
    if (!parts) return NO_TIME;
    const [, day, hour = '0', minute = '00', second = '00', fraction, half] = parts;
    const [utc, offsetHours, offsetMinutes = '00', shortName] = parts.slice(7);
    const date = this.dates.read(day!) ?? NO_TIME;
    if (date instanceof Unreadable) return date;
    const clock = (half ? hourOfDay(hour, half) : hour).padStart(2, '0');
    const local = `${date}T${clock}:${minute}:${second}`;

    const stated = offsetHours ? `${offsetHours}:${offsetMinutes}` : utc && 'Z';
    const offset =
      stated ??
      (shortName ? this.offsetNamed(shortName.toUpperCase(), date) : this.offsetAt(date, local));
    if (offset instanceof Unreadable) return offset;
    return `${local}${fraction ? `.${fraction}` : ''}${offset}`;
  }

  /** A short name can mean several zones, so it counts only as one of `--timezone`'s own. */
  private offsetNamed(name: string, date: string): string | Unreadable {
    const offset = this.zone && this.namedOffsets.memo(date).get(name);
    if (offset) return offset;
    const cause = this.zone
      ? `is in ${name}, which ${this.zone.name} is not on that day`
      : `is in ${name}, and short names can mean several zones`;
    return new Unreadable(
      `${cause}. Name its zone, as in --timezone America/Los_Angeles for PST and PDT`,
    );
  }

  private offsetAt(date: string, local: string): string | Unreadable {
    if (this.zone) return this.dayOffsets.memo(date) || this.exactOffset(local);
    return new Unreadable(
      'has no offset. Name its zone, as in --timezone Europe/Paris or --timezone UTC',
    );
  }

  private exactOffset(local: string): string | Unreadable {
    const time = DateTime.fromISO(local, { zone: this.zone });
    if (!time.isValid) return new Unreadable('is no date and time of the calendar');
    const offsets = time
      .getPossibleOffsets()
      .toSorted((a, b) => a.toMillis() - b.toMillis())
      .map((each) => each.toFormat('ZZ'));
    if (offsets.length > 1) {
      if (this.repeatedHour) return offsets[this.repeatedHour === 'first' ? 0 : 1]!;
      return new Unreadable(
        `came twice in ${time.zoneName}, as the clocks went back. End it with ${offsets.join(' or ')}, or add --repeated-hour first or --repeated-hour second`,
      );
    }
    if (time.toISO().startsWith(local)) return offsets[0]!;
    return new Unreadable(
      `never came in ${time.zoneName}, as the clocks went forward. Check --timezone, or give this time an offset`,
    );
  }
}

function hourOfDay(hour: string, half: string): string {
  if (Number(hour) > 12) return hour;
  return String((Number(hour) % 12) + (half.toUpperCase() === 'P' ? 12 : 0));
}

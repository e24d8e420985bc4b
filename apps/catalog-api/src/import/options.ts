/** In an order in which each refers only to those before it. */
export const TABLE_NAMES = ['categories', 'sellers', 'listings', 'sales', 'reviews'] as const;
export type TableName = (typeof TABLE_NAMES)[number];

/** As they are given on the command line. */
export interface ImportOptions {
  /** Checks everything, and writes nothing to the database. */
  dryRun?: boolean;
  /** Changes only the fields that are given, in records that exist. */
  update?: boolean;
  /** The path of a new file for the refused rows. With it, the other rows are imported. */
  rejects?: string;
  /** For listings: archives those that the file lacks. With `force`, even over half of them. */
  archiveMissing?: boolean;
  force?: boolean;
  /** For listings: the `updatedAt` of rows that have none. */
  asOf?: string;
  /** Each is `field=Column` or `field=A+B`. */
  map?: string[];
  /** Each is `field=value`. */
  default?: string[];
  /** Each is `field=from:to,...`. */
  translate?: string[];
  /** Each is `Key=A,B`. */
  inherit?: string[];
  /** Each is `Column=a,b`. */
  only?: string[];
  except?: string[];
  /** The zone of times that have no offset. Without it they are refused. */
  timezone?: string;
  /** A WHATWG label. A byte-order mark overrides it. */
  encoding?: string;

  // Each of these settles a form that can be read two ways, and is refused without it.
  dateOrder?: 'dmy' | 'mdy';
  repeatedHour?: 'first' | 'second';
  decimal?: 'point' | 'comma';
  backslashes?: 'escape' | 'text';
}

/** Splits an option's `name=value` at the first sign. */
export function assignment(flag: string, text: string, example: string): [string, string] {
  const at = text.indexOf('=');
  if (at < 1) throw new Error(`${flag} needs a name and "=", as in ${flag} ${example}`);
  return [text.slice(0, at).trim(), text.slice(at + 1).trim()];
}

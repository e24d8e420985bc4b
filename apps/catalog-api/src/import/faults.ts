import { quote as forShell } from 'shlex';

/** Reading stops at this many, so that a wrong file is refused at once. */
export const MAX_FAULTS = 20;
const MAX_SHOWN_CHARACTERS = 60;

export interface Fault {
  /** Where the row starts in the file, from 1. */
  line?: number;
  /** As the header spells it. */
  column?: string;
  cause: string;
}

/** The file is at fault, and nothing was written. */
export class BadFileError extends Error {
  override readonly name = 'BadFileError';
  readonly faults: readonly Fault[];

  /** `wayIn` is a last line, with an option that gets past all the faults. */
  constructor(
    fault: Fault | readonly Fault[],
    readonly wayIn?: string,
  ) {
    const faults = [fault].flat();
    const first = faults.toSorted((a, b) => (a.line ?? 0) - (b.line ?? 0)).slice(0, MAX_FAULTS);
    const lines = first.map(describe);
    if (first.length === MAX_FAULTS) lines.push('There may be more.');
    if (wayIn !== undefined) lines.push(wayIn);
    super(['The file was refused, and nothing was changed.', ...lines].join('\n  '));
    this.faults = first;
  }
}

/** One cell cannot be read. The message follows the cell's text. */
export class Unreadable {
  constructor(readonly cause: string) {}
}

/** The cell contradicts earlier ones. Either side may be the wrong one, so the file is refused. */
export class Contradiction extends Unreadable {}

/** Text from the file, made short and safe for a terminal. */
export function quote(text: string): string {
  const isLong = text.length > MAX_SHOWN_CHARACTERS;
  return JSON.stringify(isLong ? `${text.slice(0, MAX_SHOWN_CHARACTERS)}...` : text);
}

export function quoteAll(texts: readonly string[]): string {
  return texts.map(quote).join(', ');
}

/** An option that can be pasted into a shell, whatever text of the file its value holds. */
export function option(flag: string, value: string): string {
  return `${flag} ${forShell(value.replace(/\p{Control}/gu, ' '))}`;
}

export function describe({ line, column, cause }: Fault): string {
  if (line === undefined) return cause;
  return `line ${line}${column === undefined ? '' : `, column ${quote(column)}`}: ${cause}`;
}

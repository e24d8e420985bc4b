/** A `timed` promise can also be broken by a machine that is short of CPU, so tests leave it out. */
export type Kind = 'always' | 'timed';

export interface Figure {
  readonly label: string;
  readonly value: number;
  /** Missing from a figure that only informs. */
  readonly promise?: { readonly text: string; readonly kind: Kind; readonly isKept: boolean };
}

/** What one scenario measured, and which promises that breaks. A figure of NaN breaks any. */
export class Findings {
  readonly figures: Figure[] = [];
  /** Why the scenario did not reach its end. */
  failure: string | undefined;

  note(label: string, value: number): void {
    this.figures.push({ label, value });
  }

  exactly(label: string, value: number, promised: number, kind: Kind = 'always'): void {
    const promise = { text: `${promised}`, kind, isKept: value === promised };
    this.figures.push({ label, value, promise });
  }

  none(label: string, offenders: readonly unknown[], kind?: Kind): void {
    this.exactly(label, offenders.length, 0, kind);
  }

  atMost(label: string, value: number, limit: number, kind: Kind = 'always'): void {
    const promise = { text: `at most ${limit}`, kind, isKept: value <= limit };
    this.figures.push({ label, value, promise });
  }

  /** A limit on a time, which leaves out what the machine was seen to add to a request meanwhile. */
  inTime(label: string, ms: number, limitMs: number, machineDelayMs: number): void {
    const text = `at most ${limitMs} + ${Math.round(machineDelayMs)} for the machine`;
    const promise = { text, kind: 'timed', isKept: ms <= limitMs + machineDelayMs } as const;
    this.figures.push({ label: `${label}, ms`, value: ms, promise });
  }

  atLeast(label: string, value: number, limit: number, kind: Kind = 'always'): void {
    const promise = { text: `at least ${limit}`, kind, isKept: value >= limit };
    this.figures.push({ label, value, promise });
  }

  /** The broken promises, or those of one kind. */
  broken(only?: Kind): string[] {
    const broken = this.figures.flatMap(({ label, value, promise }) =>
      promise && !promise.isKept && promise.kind === (only ?? promise.kind)
        ? `${label}: ${Math.round(value)}, and should be ${promise.text}`
        : [],
    );
    return this.failure === undefined ? broken : [...broken, this.failure];
  }
}

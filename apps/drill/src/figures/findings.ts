import { type Figure, formatNumber, formatTarget, isMissed, tabulate } from './figure.js';

/** A `timed` target can also be missed by a machine that is short of CPU, so tests leave it out. */
export type Kind = 'always' | 'timed';

/** The figures that a drill collects. Their targets are the service's promises. */
export class Findings {
  readonly figures: (Figure & { readonly kind?: Kind })[] = [];
  /** What went wrong, in words: why the drill did not reach its end, or examples of a miss. */
  readonly failures: string[] = [];

  note(label: string, value: number): void {
    this.figures.push({ label, value });
  }

  exactly(label: string, value: number, promised: number, kind: Kind = 'always'): void {
    this.figures.push({ label, value, atLeast: promised, atMost: promised, kind });
  }

  none(label: string, offenders: readonly unknown[], kind?: Kind): void {
    this.exactly(label, offenders.length, 0, kind);
  }

  atMost(label: string, value: number, atMost: number, kind: Kind = 'always'): void {
    this.figures.push({ label, value, atMost, kind });
  }

  atLeast(label: string, value: number, atLeast: number, kind: Kind = 'always'): void {
    this.figures.push({ label, value, atLeast, kind });
  }

  /** A limit on a time, which leaves out what the machine was seen to add to a request meanwhile. */
  inTime(label: string, ms: number, atMost: number, allowance: number): void {
    this.figures.push({ label: `${label}, ms`, value: ms, atMost, allowance, kind: 'timed' });
  }

  /** The broken promises, or those of one kind, and then the failures. */
  broken(only?: Kind): string[] {
    const missed = this.figures
      .filter((figure) => isMissed(figure) && figure.kind === (only ?? figure.kind))
      .map((each) => `${each.label}: ${formatNumber(each.value)}, not ${formatTarget(each)}`);
    return [...missed, ...this.failures];
  }

  /** Prints the figures and the verdict, and sets the exit code to 1 if a promise was broken. */
  print(): void {
    const broken = this.broken();
    const verdict = broken.map((promise) => `FAIL: ${promise}`).join('\n') || 'PASS';
    console.log(`${tabulate(this.figures)}\n\n${verdict}\n`);
    if (broken.length > 0) process.exitCode = 1;
  }
}

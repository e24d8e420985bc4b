const PERIOD_MS = 10_000;

/** Allows a number of log lines in ten seconds, and then tells how many more were asked for. */
export class LineBudget {
  private asked: number = 0;
  private period: NodeJS.Timeout | undefined;

  constructor(
    private readonly lines: number,
    private readonly onDropped: (count: number) => void,
  ) {}

  /** Whether one more line may be written. */
  take(): boolean {
    this.period ??= setTimeout(() => this.settle(), PERIOD_MS).unref();
    return ++this.asked <= this.lines;
  }

  /** Ends the period now. */
  settle(): void {
    if (this.asked > this.lines) this.onDropped(this.asked - this.lines);
    clearTimeout(this.period);
    this.period = undefined;
    this.asked = 0;
  }
}

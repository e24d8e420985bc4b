/**
 * The line of stamps that a namespace has had on one server. When the namespace's stamp is gone, as
 * after `FLUSHALL`, the process that makes the next one continues the line. An empty Redis has missed
 * no invalidation, so the cache keeps its identity, and nobody has to empty it a second time.
 *
 * A stamp is `~token` at the start of a line, and `~name~generation~token` after that.
 */
export class Lineage {
  /** The token of its first stamp. */
  readonly name: string;
  /** What the next stamp is to have before its own token. */
  readonly next: string;
  private readonly generation: number;

  constructor(readonly stamp: string) {
    const [name, generation = 0] = stamp.replace(/^~/, '').split('~');
    this.name = name!;
    this.generation = Number(generation);
    this.next = `${name}~${this.generation + 1}~`;
  }

  /** Whether a server that had this stamp, and now has the other, has been given old data back. */
  isUndoneBy(other: Lineage): boolean {
    const isNoLater = other.generation <= this.generation;
    return other.name === this.name && other.stamp !== this.stamp && isNoLater;
  }
}

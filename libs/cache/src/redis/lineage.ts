/**
 * What a process knows of the namespace's stamp on one server, which is `~token/expiry/changes`.
 *
 * When the stamp is gone, as after `FLUSHALL`, the process that makes the next one continues its line,
 * as `~name~generation~token`. An empty Redis has missed no invalidation, so the cache keeps its
 * identity, and nobody has to empty it a second time.
 *
 * An earlier generation or fewer changes than a process has seen mean that old data has been put back.
 */
export class Lineage {
  /** The token of the line's first stamp. */
  name: string = '';
  /** What the next stamp is to have before its own token. */
  next: string = '';
  /** The latest stamp that it has seen, whole. */
  seen: string = '';

  /** Replies to one process are not always taken in the order that Redis gave them. */
  follow(stamp: string): void {
    const [token = '', , changes = 0] = stamp.split('/');
    const [seenToken, , seenChanges = 0] = this.seen.split('/');
    if (token === seenToken && Number(changes) < Number(seenChanges)) return;
    const [name = '', generation = 0] = token.replace(/^~/, '').split('~');
    [this.name, this.next, this.seen] = [name, `${name}~${Number(generation) + 1}~`, stamp];
  }
}

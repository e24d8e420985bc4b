/**
 * What a process knows of the namespace's stamp on one server, which is `~token/expiry/count`.
 *
 * When the stamp is gone, as after `FLUSHALL`, the process that makes the next one continues its line,
 * as `~name~generation~token`. An empty Redis has missed no invalidation, so the cache keeps its
 * identity, and nobody has to empty it a second time.
 *
 * Each ping and each change raises the count. An earlier generation or a lower count than a process
 * has seen means that old data has been put back.
 */
export class Lineage {
  /** The token of the line's first stamp. */
  name: string = '';
  /** What the next stamp is to have before its own token. */
  next: string = '';
  /** The latest stamp that it has seen, whole. */
  seen: string = '';

  /** Takes in the stamp that a ping has read. */
  follow(stamp: string): void {
    if (this.keepCount(stamp)) return;
    const [name = '', generation = 0] = stamp.split('/')[0]!.replace(/^~/, '').split('~');
    [this.name, this.next, this.seen] = [name, `${name}~${Number(generation) + 1}~`, stamp];
  }

  /**
   * Returns false for another stamp, which a change may have got from another shard while slots
   * move. Replies to one process are not always taken in the order that Redis gave them.
   */
  keepCount(stamp: string): boolean {
    const [token, , count = 0] = stamp.split('/');
    const [seenToken, , seenCount = 0] = this.seen.split('/');
    if (token === seenToken && Number(count) >= Number(seenCount)) this.seen = stamp;
    return token === seenToken;
  }
}

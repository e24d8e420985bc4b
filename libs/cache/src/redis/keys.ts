/*
 * | Key                 | Holds                                                                      |
 * | ------------------- | -------------------------------------------------------------------------- |
 * | `k`                 | `state loadId lifeMs freshMs buildMs`, a newline, the JSON. Its TTL is its clock. |
 * | `{k}:lock`          | `loadId flags`: `i` invalidated, `e` expired, `w` someone waits            |
 * | `{k}:claim`         | the id of the last load to take the lock, until that ends or `k` is changed |
 * | `{k}:cool`          | how many loads in a row have failed. Its TTL tells when the cool-down ends. |
 * | `{k}:mark`          | the key's own stamp                                                        |
 * | `{k}:handoff`       | the last fenced result, laid out like an entry                             |
 * | `{k}:ticket`        | the token of the last `set` to begin, or `used` once that has ended        |
 * | `{k}:tags`          | the entry's tags, for `inspect`                                            |
 * | `{ns:~n}:stamp`     | the namespace's stamp; with `:name`, a definition's                        |
 * | `ns:#stamp:tag`     | a tag's stamp                                                              |
 * | `{ns:~n}:k`         | a hot entry's shard copy                                                   |
 * | `prefix#turns`      | the loads that run or wait under a fleet-wide cap                          |
 *
 * An entry's state is `f` found, `n` not found, or `s` found and expired before its time.
 */
import slotOf from 'cluster-key-slot';

const SLOTS = 16_384;
const ANCHORS = 16;

/** Braces put a companion in its key's cluster slot. */
export function beside(key: string, name: string): string {
  return `{${key}}:${name}`;
}

/**
 * Names whose slots are spread evenly over a cluster, so that each shard has one, whoever asks and
 * however the slots are dealt. What is kept `beside` all of them is at hand on every shard.
 */
export function anchorsOf(namespace: string): string[] {
  const byRange = new Map<number, string>();
  for (let index = 0; byRange.size < ANCHORS; index++) {
    const anchor = `${namespace}:~${index}`;
    const range = Math.floor((slotOf(anchor) * ANCHORS) / SLOTS);
    if (!byRange.has(range)) byRange.set(range, anchor);
  }
  return [...byRange.values()];
}

/** The prefixes of the versions before and after, which other pods use during a rollout. */
export function neighboursOf(prefix: string): string[] {
  const stem = prefix.replace(/\d+$/, '');
  const version = Number(prefix.slice(stem.length));
  return [version - 1, version + 1].filter((each) => each >= 1).map((each) => stem + each);
}

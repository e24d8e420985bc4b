/** The same for `soldAt`, `sold_at`, `Sold At` and `SOLDAT`. */
export function plain(name: string): string {
  return name.replace(/[^\p{L}\p{N}]/gu, '').toLowerCase();
}

/** The places of the columns that are `name` in any style. */
export function columnsLike(names: readonly string[], name: string): number[] {
  const wanted = plain(name);
  return names.flatMap((each, at) => (wanted !== '' && plain(each) === wanted ? at : []));
}

/** The places of the columns that an option means: those spelled exactly so, if there are any. */
export function columnsNamed(names: readonly string[], name: string): number[] {
  const exact = names.flatMap((each, at) => (name !== '' && each === name ? at : []));
  return exact.length > 0 ? exact : columnsLike(names, name);
}

/** Repeats a step, at least once, until `seconds` have passed. Gives each step's result. */
export async function repeatFor<Result>(
  seconds: number,
  step: () => Promise<Result>,
): Promise<Result[]> {
  const deadline = performance.now() + seconds * 1000;
  const results: Result[] = [];
  do results.push(await step());
  while (performance.now() < deadline);
  return results;
}

import { randomLcg } from 'd3-random';
import type { Random } from './pick.js';

/** One step of somebody who repeats it. */
export type Actor = (random: Random) => Promise<unknown>;

/** Runs all at once, each with random numbers of its own, until it is over or one of them rejects. */
export async function repeatAll(
  actors: readonly Actor[],
  seed: number,
  isOver: () => boolean,
): Promise<void> {
  const seeds = randomLcg(seed);
  const errors: unknown[] = [];
  const repeat = async (act: Actor, random: Random): Promise<void> => {
    while (errors.length === 0 && !isOver()) await act(random).catch((error) => errors.push(error));
  };
  await Promise.all(actors.map((act) => repeat(act, randomLcg(seeds()))));
  if (errors.length > 0) throw errors[0];
}

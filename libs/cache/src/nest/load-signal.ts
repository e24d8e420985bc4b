import { createParamDecorator } from '@nestjs/common';
import { Load } from '../core/load.js';

/** Outside a load, as when a handler runs uncached, nothing ever aborts it. */
export function currentSignal(): AbortSignal {
  return Load.current?.signal ?? new AbortController().signal;
}

/**
 * Gives a `@Cached` handler its load's `AbortSignal`, which is aborted at the definition's
 * `loadTimeout` and at shutdown, and never by a client that leaves.
 */
export const LoadSignal: () => ParameterDecorator = createParamDecorator(currentSignal);

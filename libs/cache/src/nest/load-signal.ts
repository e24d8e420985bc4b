import { createParamDecorator } from '@nestjs/common';

/** Nothing aborts it. `@Cached` puts its load's signal in its place. */
export function signalOutsideLoad(): AbortSignal {
  return new AbortController().signal;
}

/**
 * Gives a `@Cached` handler its load's `AbortSignal`, which is aborted at the definition's
 * `loadTimeout` and at shutdown, and never by a client that leaves.
 */
export const LoadSignal: () => ParameterDecorator = createParamDecorator(signalOutsideLoad);

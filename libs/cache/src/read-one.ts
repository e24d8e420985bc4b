import { KeyChangedError } from './core/errors.js';
import type { Eventual } from './core/eventual.js';
import type { Loader } from './core/loader-call.js';
import type { Reader } from './core/reader.js';
import type { Answer } from './core/waiters.js';
import { encoding } from './values/encoding.js';

const REASON =
  'Its arguments were changed before its loader ran. Give each call an object of its own.';

/**
 * One `getOrLoad`. A loader runs after its call, when the caller may have turned the same arguments to
 * another key. Its value is then that caller's alone, and any others read again.
 */
export function readOne(reader: Reader, args: unknown, loader: Loader): Eventual<Answer> {
  const id = reader.idOf(args);
  const load = encoding(reader.definition, loader);
  if (typeof args !== 'object') return reader.read(id, load, args);

  const checked: Loader = (context) =>
    givesId(reader, args, id) ? load(context) : Promise.reject(new KeyChangedError());
  const answer = reader.read(id, checked, args);
  if (!(answer instanceof Promise)) return answer;
  return answer.catch(async (error: unknown) => {
    if (!(error instanceof KeyChangedError)) throw error;
    if (givesId(reader, args, id)) return readOne(reader, args, loader);
    reader.deps.emit({ type: 'uncached', cache: reader.name, reason: REASON });
    return reader.answerWith(await reader.loadUnshared([id], load));
  });
}

function givesId(reader: Reader, args: unknown, id: string): boolean {
  try {
    return reader.idOf(args) === id;
  } catch {
    return false;
  }
}

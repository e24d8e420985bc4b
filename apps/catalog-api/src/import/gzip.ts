import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { BadFileError } from './faults.js';
import { headFirst, startingWith } from './text.js';

/** Unpacks gzip as it arrives, whatever the file's name, and passes other bytes on. */
export async function* unpack(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const rest = headFirst(bytes);
  const head = (await rest.next()).value ?? new Uint8Array();
  const whole = startingWith(head, rest);
  if (head[0] !== 0x1f || head[1] !== 0x8b) {
    yield* whole;
    return;
  }
  try {
    // Reading the last stream throws the error of any of them.
    yield* pipeline(whole, createGunzip({ chunkSize: 64 * 1024 }), () => {});
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (!code?.startsWith('Z_')) throw error;
    const cause = `The gzip archive is cut off or damaged (${message}). Copy or export it again.`;
    throw new BadFileError({ cause });
  }
}

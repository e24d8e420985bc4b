import { isAscii, isUtf8 } from 'node:buffer';
import { getBOMEncoding, normalizeEncoding, TextDecoder } from '@exodus/bytes/encoding.js';
import { fileTypeFromBuffer } from 'file-type';
import { BadFileError } from './faults.js';

/** The header must be within this much of the start. */
const HEAD_BYTES = 64 * 1024;
export const LINE_BREAK = /\r\n|\n|\r/g;

// Only these are believed, since text can start with the signature of others: "BMW" is a bitmap.
const ARCHIVES = new Set(['gz', 'tar', 'tar.gz', 'zip', 'bz2', 'xz', 'zst', '7z']);
const DOCUMENTS = new Set(['xlsx', 'xlsm', 'ods', 'cfb', 'parquet', 'sqlite', 'pdf']);

/**
 * Decodes a file piece by piece, and refuses bytes that its encoding does not have. The first piece
 * is the head: 64 KiB or more, or the whole file.
 *
 * The decoder is not Node's own, which in some releases reads windows-1252 as ISO 8859-1.
 */
export async function* decode(
  bytes: AsyncIterable<Uint8Array>,
  label = 'utf-8',
): AsyncGenerator<string, void> {
  let decodeNext: Decoder | undefined;
  for await (const chunk of headFirst(bytes)) {
    decodeNext ??= decoderOf(await encodingOf(chunk, label));
    yield decodeNext(chunk);
  }
  yield decodeNext?.() ?? '';
}

/** Puts back what was taken from the start of `rest`. */
export async function* startingWith<T>(first: T, rest: AsyncIterable<T>): AsyncGenerator<T> {
  yield first;
  yield* rest;
}

export function countLineBreaks(text: string): number {
  return text.match(LINE_BREAK)?.length ?? 0;
}

/** Takes the next bytes, or none at the end. */
type Decoder = (chunk?: Uint8Array) => string;

function decoderOf(encoding: string): Decoder {
  const strict = new TextDecoder(encoding, { fatal: true });
  // The strict one does not say where it failed. This one marks the place.
  const marking = new TextDecoder(encoding);
  let line = 1;
  let endedInReturn = false;
  return (chunk) => {
    const options = { stream: chunk !== undefined };
    const text = marking.decode(chunk, options);
    if (endedInReturn && text.startsWith('\n')) line -= 1;
    endedInReturn = text.endsWith('\r');
    try {
      strict.decode(chunk, options);
    } catch {
      throw new BadFileError({
        line: line + countLineBreaks(text.slice(0, text.indexOf('\uFFFD'))),
        cause:
          `is not ${encoding.toUpperCase()} text. Save the file as "CSV UTF-8", or name its ` +
          'encoding, as in --encoding windows-1252',
      });
    }
    line += countLineBreaks(text);
    return text;
  };
}

async function encodingOf(head: Uint8Array, label: string): Promise<string> {
  const named = normalizeEncoding(label);
  if (named === null || named === 'replacement') {
    throw new Error(`--encoding ${label} is unknown. Try windows-1252, utf-16le or shift_jis.`);
  }
  const cause = await whyNotText(head);
  if (cause !== undefined) throw new BadFileError({ cause });
  const marked = getBOMEncoding(head);
  const wholeLines = head.subarray(
    0,
    head.length < HEAD_BYTES ? undefined : head.lastIndexOf(0x0a),
  );
  if (!marked && !named.startsWith('utf-') && isUtf8(wholeLines) && !isAscii(wholeLines)) {
    throw new BadFileError({ cause: `It is UTF-8 text, not ${named}. Leave out --encoding` });
  }
  return marked ?? named;
}

async function whyNotText(head: Uint8Array): Promise<string | undefined> {
  const { ext = '' } = (await fileTypeFromBuffer(head)) ?? {};
  if (ARCHIVES.has(ext)) {
    return `It is a .${ext} archive. Unpack it first.`;
  }
  if (!DOCUMENTS.has(ext)) return undefined;
  return `It is in the .${ext === 'cfb' ? 'xls' : ext} format. Save or export it as CSV.`;
}

/** A pipe may deliver a few bytes at a time. */
export async function* headFirst(
  bytes: AsyncIterable<Uint8Array>,
): AsyncGenerator<Uint8Array, void> {
  let head: Uint8Array | undefined = new Uint8Array();
  for await (const chunk of bytes) {
    if (head === undefined) {
      yield chunk;
      continue;
    }
    head = Buffer.concat([head, chunk]);
    if (head.length < HEAD_BYTES) continue;
    yield head;
    head = undefined;
  }
  if (head !== undefined) yield head;
}

import { isDeepStrictEqual } from 'node:util';
import { StreamableFile } from '@nestjs/common';
import { isPending, lossIn, refusalOf } from '../values/json.js';
import { packExactly, type Packed } from './packing.js';

/** What a route's body goes through after the handler. */
export interface Downstream {
  /** A view is given JSON, as its types say. */
  readonly hasView: boolean;
  /** Nest's class serializer, if that comes first. */
  readonly serialize: ((value: unknown) => Promise<unknown>) | undefined;
  readonly isUnseen: (body: unknown) => boolean;
}

/**
 * Packs what a handler has returned, for a definition with no codec. An app may hide a field by its
 * object's class, so a class is dropped only where that cannot matter. Otherwise this throws.
 */
export async function packBody(
  body: NonNullable<unknown>,
  downstream: Downstream,
): Promise<Packed> {
  const { hasView, serialize, isUnseen } = downstream;
  if (body instanceof StreamableFile) body.getStream().destroy();
  if (typeof body === 'object' && isPending(body)) throw refusalOf(body, '');
  try {
    const exact = packExactly(body);
    return hasView ? { plain: body } : exact;
  } catch (refusal) {
    // 1. The class serializer drops the classes anyway. It will run again, on what is stored.
    if (serialize) {
      const plain = await serialize(body);
      if (!plain || !isDeepStrictEqual(await serialize(plain), plain)) throw refusal;
      return packBody(plain, { ...downstream, serialize: undefined });
    }
    // 2. The types of a view say that decimals and ids become text.
    if (hasView && lossIn(body, true) === undefined) return { plain: body };
    // 3. Nothing sees the body before the framework turns it into JSON.
    if (hasView || body instanceof Error || !isUnseen(body)) throw refusal;
    const json = JSON.stringify(body);
    return { plain: JSON.parse(json), unless: (refusal as Error).message };
  }
}

import { StreamableFile } from '@nestjs/common';
import { isPending, lossIn, refusalOf } from '../values/json.js';
import { packExactly, type Packed } from './packing.js';

/** What a route's body goes through after the handler. */
export interface Downstream {
  /** A view is given JSON, as its types say. */
  readonly hasView: boolean;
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
  const { hasView, isUnseen } = downstream;
  if (body instanceof StreamableFile) body.getStream().destroy();
  if (typeof body === 'object' && isPending(body)) throw refusalOf(body, '');
  try {
    const exact = packExactly(body);
    return hasView ? { plain: body } : exact;
  } catch (refusal) {
    // 1. The types of a view say that decimals and ids become text.
    if (hasView && lossIn(body, true) === undefined) return { plain: body };
    // 2. Nothing sees the body before the framework turns it into JSON.
    if (hasView || body instanceof Error || !isUnseen(body)) throw refusal;
    const json = JSON.stringify(body);
    return { plain: JSON.parse(json), unless: (refusal as Error).message };
  }
}

import { hash } from 'node:crypto';
import { isDate } from 'node:util/types';
import { joinSegments, type Audience } from '../core/key.js';
import { fingerprint } from '../values/codecs.js';

/**
 * What tells one call's answer from another's: the definition's key, and the rest of what the method
 * is given. An input that the key leaves out is thus never shared, and still invalidated with it.
 */
export class CallKey {
  /** Empty if the key covers everything. */
  private rest: string = '';

  /**
   * @param id of the definition's key for these `args`
   * @param types of its segments, if the call could tell `42` from `'42'`
   */
  constructor(
    readonly id: string,
    public args: unknown,
    readonly audience: Audience | undefined,
    readonly types?: string,
  ) {}

  get isJustTheKey(): boolean {
    return this.rest === '' && this.audience === undefined;
  }

  /** What follows the name of its route or method in the id of its own entry. */
  get ending(): string {
    const { rest, audience, types } = this;
    let ending = types ? `.${types}` : '';
    if (rest !== '') ending += `.${digest(rest, 22)}`;
    return audience === undefined ? ending : `${ending}:${joinSegments([audience].flat())}`;
  }

  /** Throws for a value whose data cannot be seen. */
  add(name: string, value: unknown): void {
    if (value === undefined) return;
    const text = fingerprint(value);
    if (text === undefined) {
      throw new TypeError(
        `The input "${name}" is not plain data, so the cache cannot tell two of them apart. Put a name for it in the key, and on a method pass that name through the option args.`,
      );
    }
    this.rest += `${name.length}:${name}=${text};`;
  }
}

/** Notes which fields a definition's `key` reads of the object that it is given. */
export class FieldsRead implements ProxyHandler<object> {
  readonly names: (string | symbol)[] = [];

  watch(args: object): object {
    return new Proxy(args, this);
  }

  get(target: object, name: string | symbol, receiver: unknown): unknown {
    this.names.push(name);
    return Reflect.get(target, name, receiver);
  }
}

/** Of a list or an object, a key may have used only a part. */
export function hasParts(value: unknown): boolean {
  return typeof value === 'object' && value !== null && !isDate(value);
}

export function digest(text: string, length: number): string {
  return hash('sha256', text, 'base64url').slice(0, length);
}

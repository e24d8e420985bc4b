import { isDate } from 'node:util/types';
import type { Reader } from '../core/reader.js';
import { fingerprint } from '../values/codecs.js';

/** Notes which fields of an object a function reads. */
export class FieldsRead implements ProxyHandler<object> {
  readonly names: string[] = [];
  /** It has listed the fields, as a spread does. */
  all: boolean = false;

  includes(name: string): boolean {
    return this.all || this.names.includes(name);
  }

  get(target: object, name: string | symbol, receiver: unknown): unknown {
    this.note(name);
    return Reflect.get(target, name, receiver);
  }

  has(target: object, name: string | symbol): boolean {
    this.note(name);
    return name in target;
  }

  getOwnPropertyDescriptor(target: object, name: string | symbol): PropertyDescriptor | undefined {
    this.note(name);
    return Reflect.getOwnPropertyDescriptor(target, name);
  }

  ownKeys(target: object): (string | symbol)[] {
    this.all = true;
    return Reflect.ownKeys(target);
  }

  private note(name: string | symbol): void {
    if (typeof name === 'string' && !this.names.includes(name)) this.names.push(name);
  }
}

/**
 * What tells one call's answer from another's: the definition's key, and the rest of what the method
 * is given. An input that the key leaves out is thus never shared, and still invalidated with it.
 */
export class CallKey {
  readonly id: string;
  readonly fieldsRead: FieldsRead = new FieldsRead();
  /** Empty if the key covers everything. */
  rest: string = '';

  /** @param isWatched whether `args` is an object whose fields the key's reads are noted for */
  constructor(
    reader: Reader,
    readonly args: unknown,
    isWatched: boolean,
  ) {
    const given = isWatched ? new Proxy(args as object, this.fieldsRead) : args;
    this.id = reader.definition.key ? reader.idOf(given) : '';
  }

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

/** For an input that the key has read: of a list or an object, it may have used only a part. */
export function partsOf(value: unknown): object | undefined {
  return typeof value === 'object' && value !== null && !isDate(value) ? value : undefined;
}

import { Injectable, type PipeTransform } from '@nestjs/common';
import { InvalidFieldsException } from '../http/problem.js';
import { Settings } from '../settings/settings.js';

/** Completes a query that its schema has checked: which windows there are is a setting. */
@Injectable()
export class WindowPipe implements PipeTransform {
  private readonly names: string[];

  constructor(private readonly settings: Settings) {
    this.names = settings.windows.map(({ name }) => name);
  }

  transform(query: { window?: string }): object {
    query.window ??= this.settings.defaultWindow.name;
    if (this.names.includes(query.window)) return query;
    const detail = `must be one of ${this.names.join(', ')}`;
    throw new InvalidFieldsException(400, [{ field: 'window', detail }]);
  }
}

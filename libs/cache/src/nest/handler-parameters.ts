import { StandardSchemaValidationPipe } from '@nestjs/common';
import {
  PARAMTYPES_METADATA,
  RESPONSE_PASSTHROUGH_METADATA,
  ROUTE_ARGS_METADATA,
  RouteParamtypes,
} from '@nestjs/common/internal';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { DecoratedMethod } from './discovery.js';
import { InputCoverage } from './input-coverage.js';
import { currentSignal } from './load-signal.js';
import type { RouteSpec } from './metadata.js';
import type { Source } from './route-input.js';

interface Parameter {
  readonly index: number;
  readonly data?: string;
  pipes?: readonly unknown[];
  readonly schema?: StandardSchemaV1;
  /** Of a custom decorator. */
  readonly factory?: unknown;
}

/** What the app has set up around a handler. */
export interface Setting {
  /** The global pipes, the controller's and the method's. */
  readonly pipes: readonly unknown[];
  readonly isExpress: boolean;
}

const PARTS: Readonly<Record<string, Source['part']>> = {
  [RouteParamtypes.QUERY]: 'query',
  [RouteParamtypes.PARAM]: 'params',
};

/** Several apps in one process share a controller's metadata. */
const OURS = new WeakSet<object>();

/** A cached handler's parameters. */
export class HandlerParameters {
  private readonly declared: (readonly [kind: string, parameter: Parameter])[];
  private readonly coverage: InputCoverage;

  /** Must run before Nest registers the route. */
  constructor(private readonly route: DecoratedMethod<RouteSpec>) {
    const byKey = (Reflect.getMetadata(ROUTE_ARGS_METADATA, route.owner, route.name) ??
      {}) as object;
    this.declared = Object.entries(byKey).map(([key, each]) => [key.split(':')[0]!, each]);
    this.coverage = new InputCoverage(route.value);
    for (const [kind, parameter] of this.declared) {
      if (PARTS[kind] === undefined) continue;
      const pipe = this.coverage.pipeFor(parameter.data);
      OURS.add(pipe);
      parameter.pipes = [...pipesOf(parameter), pipe];
    }
  }

  /** Where the key's inputs come from. Throws if the handler could depend on anything else. */
  sources(setting: Setting): Source[] {
    return this.declared.flatMap(([kind, parameter]) => {
      if (parameter.factory === currentSignal) return [];
      const part = PARTS[kind];
      const problem = part
        ? this.inputProblem(parameter, setting)
        : this.otherProblem(kind, setting);
      if (problem) throw new TypeError(`parameter ${parameter.index + 1} ${problem}`);
      if (part === undefined) return [];
      const { data: field, schema } = parameter;
      this.coverage.check(field, schema);
      return [{ part, field, schema: schema?.['~standard'] }];
    });
  }

  private inputProblem(parameter: Parameter, { pipes }: Setting): string | undefined {
    const { index, data, schema } = parameter;
    const own = pipesOf(parameter);
    if (schema !== undefined) {
      if ([...pipes, ...own].some(appliesSchemas)) return undefined;
      return 'has a schema that no pipe applies. Add app.useGlobalPipes(new StandardSchemaValidationPipe()).';
    }
    const { owner, name } = this.route;
    const types = Reflect.getMetadata(PARAMTYPES_METADATA, owner.prototype as object, name) as
      unknown[] | undefined;
    const arrivesAsSent = data !== undefined && types?.[index] === String && own.length === 0;
    if (arrivesAsSent) return undefined;
    return 'needs a schema, as in @Query({ schema }), so that the key is built from the value that the handler gets.';
  }

  private otherProblem(kind: string, { isExpress }: Setting): string | undefined {
    const { owner, name, value } = this.route;
    if (kind === String(RouteParamtypes.RESPONSE)) {
      if (!isExpress && Reflect.getMetadata(RESPONSE_PASSTHROUGH_METADATA, owner, name))
        return undefined;
      return 'is the response, which has been sent by the time of a background refresh. Return the value, and set headers with @Header.';
    }
    // An audience covers whatever a handler takes from the request, such as its user.
    if (value.audience !== 'everyone') return undefined;
    return 'is not a @Query or @Param, so the key cannot cover it. Remove it, or make the audience a function that names what it depends on.';
  }
}

function pipesOf({ pipes = [] }: Parameter): unknown[] {
  return pipes.filter((pipe) => !OURS.has(pipe as object));
}

/** A pipe is declared as an instance or as its class. */
function appliesSchemas(pipe: unknown): boolean {
  const instance: unknown =
    typeof pipe === 'function' ? Object.create(pipe.prototype as object) : pipe;
  return instance instanceof StandardSchemaValidationPipe;
}

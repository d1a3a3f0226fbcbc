import { Ajv, type ErrorObject, type Options } from 'ajv';
import { Ajv2019 } from 'ajv/dist/2019.js';
import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import { messageOf } from '../../core/failure.ts';
import { isObject, type Json } from '../../core/json.ts';
import type { Activation } from '../interpret/activation.ts';
import { compileTransform, type Value } from './expression.ts';
import type { SchemaShape } from './shapes.ts';
import type { Site } from './site.ts';

const OPTIONS: Options = { strict: false, logger: false, ownProperties: true, validateSchema: false, meta: false };
const TYPES = ['null', 'boolean', 'object', 'array', 'number', 'integer', 'string'];

function validatorFor(document: Json): Ajv {
  const dialect = isObject(document) && typeof document.$schema === 'string' ? document.$schema : '';
  const Validator = /draft-0\d/.test(dialect) ? Ajv : dialect.includes('2019-09') ? Ajv2019 : Ajv2020;
  const ajv = new Validator(OPTIONS);
  formats.default(ajv);
  return ajv;
}

function describe({ instancePath, message, params }: ErrorObject): string {
  const extra = (params as { additionalProperty?: string }).additionalProperty;
  return [instancePath, message, extra && `(${extra})`].filter(Boolean).join(' ');
}

function compileSchema(site: Site, schema: SchemaShape, what: string): (data: Json, task: Activation) => void {
  const { format = 'json', document, resource } = schema;
  if (!/^json(:|$)/.test(format)) site.at('format').refuse('the only format of schema is json');
  if (document === undefined)
    return resource
      ? site.at('resource').unsupported('a schema from an external resource')
      : site.refuse('`document` is missing');
  // The validator would answer with a promise, which passes anything.
  if (isObject(document) && document.$async) site.at('document', '$async').refuse('`$async` is not JSON Schema', true);
  try {
    const validate = validatorFor(document).compile(document as object);
    return (data, task) => {
      if (!validate(data))
        throw task.failure('validation', `the ${what} does not fit its schema: ${describe(validate.errors!.at(-1)!)}`);
    };
  } catch (error) {
    const reason = messageOf(error).replace('JSONType or JSONType[]', `one of ${TYPES.join(', ')}, not`);
    return site.at('document').refuse(`this is not a valid JSON Schema: ${reason}`);
  }
}

/** `input`: the schema is for what comes in, and `from` follows. */
export function compileInput(
  site: Site,
  written: { schema?: SchemaShape; from?: Json } | undefined,
): Value | undefined {
  if (!written) return undefined;
  const validate = written.schema && compileSchema(site.at('schema'), written.schema, 'input');
  const from = written.from === undefined ? undefined : compileTransform(site.at('from'), written.from);
  return (data, task) => {
    validate?.(data, task);
    return from ? from(data, task) : data;
  };
}

type Outgoing = { schema?: SchemaShape; as?: Json } | undefined;

function compileOutgoing(site: Site, written: Outgoing, what: string, unchanged: Value): Value | undefined {
  if (!written) return undefined;
  const transform = written.as === undefined ? unchanged : compileTransform(site.at('as'), written.as);
  const validate = written.schema && compileSchema(site.at('schema'), written.schema, what);
  return (data, task) => {
    const result = transform(data, task);
    validate?.(result, task);
    return result;
  };
}

/** `output`: `as` comes first, and the schema is for what it gives. */
export const compileOutput = (site: Site, written: Outgoing): Value | undefined =>
  compileOutgoing(site, written, 'output', (data) => data);

/** `export`: replaces `$context`, unless the result does not fit its schema. */
export function compileExport(site: Site, written: Outgoing): Value<void> | undefined {
  const context = compileOutgoing(site, written, 'exported context', (_, task) => task.variable('context'));
  return context && ((data, task) => task.exportContext(context(data, task)));
}

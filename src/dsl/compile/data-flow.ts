import type { Json } from '../../core/json.ts';
import { compileSchema } from './data-schema.ts';
import { compileTransform, type Value } from './expression.ts';
import type { SchemaShape } from './shapes.ts';
import type { Site } from './site.ts';

/** `input`: validates the raw input against the schema, then applies `from`. */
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

/** `output`: applies `as`, then validates the result against the schema. */
export const compileOutput = (site: Site, written: Outgoing): Value | undefined =>
  compileOutgoing(site, written, 'output', (data) => data);

/** `export`: replaces `$context`, unless the result does not fit its schema. */
export function compileExport(site: Site, written: Outgoing): Value<void> | undefined {
  const context = compileOutgoing(site, written, 'exported context', (_, task) => task.variable('context'));
  return context && ((data, task) => task.exportContext(context(data, task)));
}

import { sample } from 'openapi-sampler';
import { isObject, type Json, type JsonObject } from '../../../core/json.ts';
import { at } from '../../lint/file/tree.ts';

function otherValues(schema: Json | undefined, first: Json | undefined): Json[] {
  const listed = at(schema, 'enum') ?? (at(schema, 'type') === 'boolean' ? [true, false] : []);
  return (listed as Json[]).filter((value) => value !== first);
}

/**
 * A value that fits the schema, and one more for each other value of a boolean or an enum among its properties.
 * `guessed` fills in what an open schema leaves unsaid.
 */
export function samplesOf(schema: Json, guessed: JsonObject): Json[] {
  const examples = at(schema, 'examples');
  if (Array.isArray(examples) && examples.length > 0) return examples;
  let first: Json;
  try {
    first = sample(schema as object, { quiet: true, enablePatterns: true }, schema as object) as Json;
  } catch {
    return [guessed];
  }
  const required = ((at(schema, 'required') ?? []) as string[]).map((name) => [name, `some-${name}`] as const);
  if (first === null && at(schema, 'type') === undefined) first = {};
  if (!isObject(first)) return [first, ...otherValues(schema, first)];
  const isClosed = at(schema, 'additionalProperties') === false;
  const whole = { ...Object.fromEntries(required), ...(!isClosed && guessed), ...first };
  const others = Object.entries(first).flatMap(([name, value]) =>
    otherValues(at(schema, 'properties', name), value).map((other) => ({ ...whole, [name]: other })),
  );
  return [whole, ...others];
}

import { z } from 'zod';
import { isObject, type Json, type JsonObject } from '../../core/json.ts';

export const ref = (name: string): JsonObject => ({ $ref: `#/definitions/${name}` });
export const either = (...anyOf: Json[]): JsonObject => ({ anyOf });
export const listOf = (items: Json): JsonObject => ({ type: 'array', items });
export const mapOf = (additionalProperties: Json): JsonObject => ({ type: 'object', additionalProperties });
export const TEXT = { type: 'string' };

/** A list of single-member maps, such as `- name: task`. */
export const namedList = (item: Json): JsonObject => listOf({ ...mapOf(item), minProperties: 1, maxProperties: 1 });

/** An inline definition, or the name of one in `use`. */
export const named = (name: string): JsonObject => either(TEXT, ref(name));

/**
 * The JSON Schema of a shape. Shapes are shallow, since the compiler checks one level at a time, so `deeper` gives the
 * schemas of nested paths such as `fork.branches`.
 */
export function fromShape(shape: z.ZodType, deeper: Record<string, Json> = {}): JsonObject {
  const schema = z.toJSONSchema(shape, { target: 'draft-7', io: 'input', unrepresentable: 'any' }) as JsonObject;
  delete schema.$schema;
  for (const [path, inner] of Object.entries(deeper)) {
    const keys = path.split('.');
    const last = keys.pop()!;
    const { properties } = keys.reduce((outer, key) => (outer.properties as JsonObject)[key] as JsonObject, schema);
    if (!isObject(properties) || !(last in properties)) throw new Error(`the shape has no ${path}`);
    properties[last] = inner;
  }
  return schema;
}

/** Unlike `oneOf`, this lets an editor name one mistake, and offer the keys of the one alternative that is meant. */
export const cases = (branches: [condition: Json, schema: Json][], otherwise: Json): Json =>
  branches.reduceRight((rest, [condition, schema]) => ({ if: condition, then: schema, else: rest }), otherwise);

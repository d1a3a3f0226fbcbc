import { sample } from 'openapi-sampler';
import { isObject, type Json, type JsonObject, member } from '../../../core/json.ts';
import { at, mapAt } from '../../lint/file/tree.ts';
import { textsMatching } from './pattern-samples.ts';

/** Each sample of an input is searched in full, so their number is bounded. */
const MOST_SAMPLES = 24;
const DEEPEST = 6;

/** The keywords by which a schema says more about a value than a guess knows. */
const PARTICULAR = ['const', 'enum', 'default', 'example', 'examples', 'format', 'pattern', 'multipleOf'];

/** Whether this number or text is of the schema's type, and within its bounds. */
function takes(schema: JsonObject, value: Json | undefined): boolean {
  const bound = (key: string, otherwise: number) => (typeof schema[key] === 'number' ? schema[key] : otherwise);
  const types = [schema.type].flat();
  if (typeof value === 'string')
    return (
      types.includes('string') && value.length >= bound('minLength', 0) && value.length <= bound('maxLength', Infinity)
    );
  if (typeof value !== 'number' || !(types.includes('number') || (types.includes('integer') && value % 1 === 0)))
    return false;
  const isAbove = value >= bound('minimum', -Infinity) && value > bound('exclusiveMinimum', -Infinity);
  return isAbove && value <= bound('maximum', Infinity) && value < bound('exclusiveMaximum', Infinity);
}

class Sampler {
  constructor(
    private readonly root: Json,
    private readonly guessed: JsonObject,
  ) {}

  /** The usual value, and then those that differ from it in one place. */
  valuesOf(written: Json | undefined, name: string, depth: number): Json[] {
    const schema = this.dereferenced(written);
    const branches = schema.oneOf ?? schema.anyOf;
    if (Array.isArray(schema.examples) && schema.examples.length > 0) return schema.examples;
    if (Array.isArray(branches) && !schema.properties && depth < DEEPEST)
      return branches.flatMap((branch) => this.valuesOf(branch, name, depth + 1));
    const first = sample(schema, { quiet: true, enablePatterns: true }, this.root as object) as Json;
    const listed = schema.enum ?? (schema.type === 'boolean' && !('const' in schema) ? [true, false] : undefined);
    if (Array.isArray(listed)) return [first, ...listed.filter((value) => value !== first)];
    if (typeof first === 'string' && typeof schema.pattern === 'string')
      return [textsMatching(schema.pattern, [first]).find((text) => takes(schema, text)) ?? first];
    if (depth >= DEEPEST || PARTICULAR.some((key) => key in schema)) return [first];
    if (Array.isArray(first)) return this.lists(schema, first, name, depth);
    if (isObject(first) || (first === null && schema.type === undefined && depth === 0))
      return this.objects(schema, first ?? {}, depth);
    // The sampler's own numbers are zero or the least that is allowed, on which a workflow does nothing.
    const guess = member(this.guessed, name);
    if (first === null && schema.type === undefined) return [guess ?? null];
    return [[guess, `some-${name}`, 1].find((value) => takes(schema, value)) ?? first];
  }

  /** Two items show what a loop's later pass does to an earlier one. */
  private lists(schema: JsonObject, first: Json[], name: string, depth: number): Json[] {
    if (!isObject(schema.items) || first.length > 2) return [first];
    const items = this.valuesOf(schema.items, name, depth + 1);
    const takesTwo = !schema.uniqueItems && Number(schema.maxItems ?? 2) >= 2;
    return takesTwo ? items.map((item) => [items[0]!, item]) : [first];
  }

  private objects(schema: JsonObject, first: JsonObject, depth: number): Json[] {
    const required = (schema.required ?? []) as string[];
    const isOpen = depth === 0 && schema.additionalProperties !== false;
    const whole = {
      ...Object.fromEntries(required.map((name) => [name, `some-${name}`])),
      ...(isOpen && this.guessed),
      ...first,
    };
    const others: [string, Json][] = [];
    for (const [name, property] of Object.entries(mapAt(schema, 'properties'))) {
      const [usual = null, ...rest] = this.valuesOf(property, name, depth + 1);
      // The workflow tests whether the field is there, and this case is the one in which it is not.
      if (member(this.guessed, name) === false && typeof usual !== 'boolean' && !required.includes(name))
        delete whole[name];
      else whole[name] = usual;
      others.push(...rest.map((value): [string, Json] => [name, value]));
    }
    return [whole, ...others.map(([name, value]) => ({ ...whole, [name]: value }))].slice(0, MOST_SAMPLES);
  }

  private dereferenced(schema: Json | undefined): JsonObject {
    const reference = at(schema, '$ref');
    const isLocal = typeof reference === 'string' && reference.startsWith('#');
    return isLocal ? mapAt(this.root, ...reference.split('/').slice(1)) : mapAt(schema);
  }
}

/**
 * A value that fits the schema, and one more for each other value of a boolean, an enum or a union in it. `guessed` gives
 * the numbers and texts that the schema leaves free, and fills in what an open schema leaves unsaid.
 */
export function samplesOf(schema: Json, guessed: JsonObject): Json[] {
  try {
    return new Sampler(schema, guessed).valuesOf(schema, 'value', 0).slice(0, MOST_SAMPLES);
  } catch {
    return [guessed];
  }
}

import { fractionOf } from '../../src/core/keys.ts';

// Makes workflows from the standard's JSON Schema. That says only "string" of much that has a meaning, so text is chosen
// by its key, and every name that it uses is defined.

const EXPRESSION = '${ .a }';
const TEXT = [
  [/^(dsl|version)$/, ['1.0.3']],
  [/^then$/, ['continue', 'exit', 'end']],
  [/^(if|when|exceptWhen|while|until|in|from|set|filter)$/, ['.a', EXPRESSION]],
  [/^as$/, ['length']],
  [/^parameters$/, [EXPRESSION]],
  [/^cron$/, ['0 0 * * *']],
  [/^format$/, ['json']],
  [/^protocolVersion$/, ['2025-06-18']],
];

const byFormat = { 'date-time': '2030-01-01T00:00:00Z', 'json-pointer': '/do/0' };

export function sampleOf(standard, seed) {
  let draws = 0;
  const chance = (probability) => fractionOf(`${seed}:${draws++}`) < probability;
  const pick = (items) => items[Math.floor(fractionOf(`${seed}:${draws++}`) * items.length)];

  /** One schema from a `$ref`, all of `allOf`, and one of `oneOf` and `anyOf`. */
  function flatten({ $ref, allOf = [], oneOf, anyOf, ...own }) {
    const parts = [
      $ref && standard.$defs[$ref.split('/').at(-1)],
      ...allOf,
      oneOf && pick(oneOf),
      anyOf && pick(anyOf),
    ];
    return [...parts.filter(Boolean).map(flatten), own].reduce((one, other) => ({
      ...one,
      ...other,
      properties: { ...one.properties, ...other.properties },
      required: [...(one.required ?? []), ...(other.required ?? [])],
    }));
  }

  function textFor({ pattern = '', format }, path) {
    if (pattern.startsWith('^\\s*\\$')) return EXPRESSION;
    if (pattern.startsWith('^P')) return 'PT5S';
    if (format) return byFormat[format] ?? 'http://127.0.0.1/a';
    if (path.at(-1) === 'language') return path.at(-2) === 'script' ? pick(['js', 'python']) : 'jq';
    return pick(TEXT.find(([key]) => key.test(path.at(-1)))?.[1] ?? ['known']);
  }

  function objectFor(schema, path) {
    const { properties = {}, required = [], additionalProperties, unevaluatedProperties, minProperties } = schema;
    const often = path.length < 9 ? 0.3 : 0.05;
    const members = Object.entries(properties).filter(
      ([key, inner]) => inner && (required.includes(key) || chance(often)),
    );
    const [first] = Object.entries(properties);
    if (members.length === 0 && minProperties && first) members.push(first);
    if (typeof additionalProperties === 'object') members.push(['known', additionalProperties]);
    else if (unevaluatedProperties !== false && (chance(0.1) || (minProperties && !first)))
      members.push(['x-extra', { type: 'string' }]);
    return Object.fromEntries(members.map(([key, inner]) => [key, make(inner, [...path, key])]));
  }

  function make(given, path) {
    const schema = flatten(given);
    if ('const' in schema) return schema.const;
    if (schema.enum) return pick(schema.enum);
    if (schema.type === 'string') return textFor(schema, path);
    if (schema.type === 'integer') return 5;
    if (schema.type === 'boolean') return chance(0.5);
    if (schema.type !== 'array') return objectFor(schema, path);
    return path.length > 9 && !schema.minItems ? [] : [make(schema.items, [...path, 0])];
  }

  const workflow = make(standard, []);
  const defined = {
    secrets: ['known'],
    errors: { known: { type: 'urn:a', status: 400 } },
    retries: { known: {} },
    timeouts: { known: { after: { seconds: 5 } } },
    authentications: { known: { bearer: { token: 'a' } } },
  };
  return { ...workflow, use: { ...defined, ...workflow.use } };
}

import type { FilterValues } from '../../../core/inbox.ts';
import { isObject, type Json, type JsonObject, member } from '../../../core/json.ts';

const ENVELOPE = ['data', 'source', 'subject'];

function merged(base: Json | undefined, over: Json): Json {
  if (!isObject(base) || !isObject(over)) return over;
  const members = Object.entries(over).map(([key, value]) => [key, merged(member(base, key), value)] as const);
  return { ...base, ...Object.fromEntries(members) };
}

/**
 * The event as the run's own counterpart would send it: with the attributes and correlation values that a filter worked
 * out when its wait began. `fields` says where each correlation reads its value.
 */
export function fitEvent(
  event: JsonObject,
  { attributes, expected }: FilterValues,
  fields: Map<string, string[]>,
): Json {
  const correlations = Object.entries(expected).flatMap(([name, value]) => {
    const path = fields.get(name);
    if (!path) return [];
    const whole = ENVELOPE.includes(path[0]!) ? path : ['data', ...path];
    return [whole.reduceRight<Json>((inner, key) => ({ [key]: inner }), value)];
  });
  return [attributes, ...correlations].reduce(merged, event);
}

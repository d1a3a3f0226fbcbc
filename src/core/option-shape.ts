import { stringifyJson } from './json-text.ts';
import { isObject, member } from './json.ts';
import { suggestion } from './suggest.ts';

/**
 * Describes an option: a map of its settings, a list of its allowed values, or `true` if it is checked where it is
 * used.
 */
export type OptionShape = true | readonly (string | boolean)[] | { readonly [name: string]: OptionShape };

/** Users' code is not type checked when it loads, so a misspelt setting would otherwise be silently ignored. */
export function checkShape(value: unknown, shape: OptionShape, name: string): void {
  if (value === undefined || shape === true) return;
  if (Array.isArray(shape)) {
    if (!shape.includes(value)) throw new RangeError(`${name} is ${shape.join(' or ')}, not ${stringifyJson(value)}`);
    return;
  }
  const settings = shape as Record<string, OptionShape>;
  if (!isObject(value)) {
    const known = Object.keys(settings).join(', ');
    throw new RangeError(`${name} is an object${known && `, with any of ${known}`}`);
  }
  for (const key of Object.keys(value)) {
    const inner = member(settings, key);
    if (!inner)
      throw new RangeError(`${name} has no setting ${JSON.stringify(key)}${suggestion(key, Object.keys(settings))}`);
    if (inner !== true) checkShape(value[key], inner, `${name}.${key}`);
  }
}

import qs from 'qs';
import { isObject, type Json, type JsonObject } from '../../../core/json.ts';
import type { ConnectorContext } from '../../context.ts';

/** `a[0]=x&a[1]=y`, `a=x&a=y` or `a=x,y`. */
export type ListFormat = 'indices' | 'repeat' | 'comma';

/** Encodes a query or a form, with nested keys in brackets. Nulls are left out. */
export function encodeForm(values: JsonObject, lists: ListFormat, step: ConnectorContext): string {
  concealEscaped(values, step);
  const pairs = Object.entries(values).map(([name, value]) => {
    // Without indices, nothing says which members belong to the same item.
    const arrayFormat = Array.isArray(value) && value.some(isObject) ? 'indices' : lists;
    return qs.stringify({ [name]: value }, { arrayFormat, skipNulls: true });
  });
  return pairs.filter(Boolean).join('&');
}

/** Leaves only RFC 3986's unreserved characters as they are. */
export const percentEncode = (text: string): string => qs.stringify({ '': text }).slice('='.length);

/** Masking looks for a secret's own text, and would miss it once it is percent-encoded. */
export function concealEscaped(value: Json, step: ConnectorContext): void {
  if (typeof value === 'object') for (const inner of Object.values(value ?? {})) concealEscaped(inner, step);
  if (typeof value !== 'string') return;
  const escaped = percentEncode(value);
  if (escaped !== value) step.concealIfSecret(escaped, value);
}

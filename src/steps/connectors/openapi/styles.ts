// Writes a parameter's value as its `style` and `explode` say, or in OpenAPI 2.0 as its `collectionFormat` says.
import { serializeArrayParam, serializeObjectParam } from 'openapi-fetch';
import { stringifyJson } from '../../../core/json-text.ts';
import type { Json } from '../../../core/json.ts';
import { percentEncode } from '../http/form.ts';
import type { Argument } from './arguments.ts';

type Escape = (text: string) => string;

/** The styles that each place allows. The first is used when the document names none of them. */
const STYLES: Record<string, string[]> = {
  path: ['simple', 'label', 'matrix'],
  query: ['form', 'spaceDelimited', 'pipeDelimited', 'deepObject'],
  header: ['simple'],
  cookie: ['form'],
};

const SEPARATORS: Record<string, string> = { csv: ',', ssv: ' ', tsv: '\t', pipes: '|' };

const textOf = (value: Json): string =>
  value === null ? '' : typeof value === 'object' ? stringifyJson(value) : String(value);

/** A cookie keeps the characters that RFC 6265 allows in a value, except `=` and `&`. */
const escapeCookie: Escape = (text) => text.replace(/[^!-~]|["&,;=\\]/gu, percentEncode);

const escapeFor = (place: string): Escape =>
  place === 'header' ? String : place === 'cookie' ? escapeCookie : percentEncode;

/** Undefined for `multi`, which repeats the parameter for each item. */
export const separatorOf = ({ parameter }: Argument): string | undefined =>
  SEPARATORS[parameter.collectionFormat ?? 'csv'];

/** OpenAPI 2.0. A query or form parameter is given with its name. */
export function inCollectionFormat(argument: Argument): string {
  const { name, in: place } = argument.parameter;
  const escape = escapeFor(place);
  const items = [argument.value].flat().map((item) => escape(textOf(item)));
  const separator = separatorOf(argument)?.replace(/\s/, escape);
  if (place === 'path' || place === 'header') return items.join(separator);
  return (separator ? [items.join(separator)] : items).map((item) => `${escape(name)}=${item}`).join('&');
}

/** OpenAPI 3. A query or cookie parameter is given with its name. */
export function inStyle({ parameter, value: given }: Argument): string {
  const styles = STYLES[parameter.in] ?? STYLES.query!;
  const style = styles.find((one) => one === parameter.style) ?? styles[0]!;
  const { explode = style === 'form' && parameter.in !== 'cookie' } = parameter;
  const escape = escapeFor(parameter.in);
  const name = escape(parameter.name);
  const value = parameter.content ? textOf(given) : given;
  // Everything is escaped here, because the library does not escape names. The document's `allowReserved` is ignored,
  // since it would let a value add parameters.
  const options = { explode, allowReserved: true };

  if (typeof value !== 'object' || Array.isArray(value)) {
    const items = [value].flat().map((item) => escape(textOf(item)));
    return serializeArrayParam(name, items, { ...options, style: style as 'form' });
  }
  const entries = Object.entries(value).map(([key, item]) => [escape(key), escape(textOf(item))] as const);
  if (style === 'deepObject') return entries.map(([key, item]) => `${name}%5B${key}%5D=${item}`).join('&');
  const mapStyle = style.endsWith('Delimited') ? 'form' : (style as 'form');
  return serializeObjectParam(name, Object.fromEntries(entries), { ...options, style: mapStyle });
}

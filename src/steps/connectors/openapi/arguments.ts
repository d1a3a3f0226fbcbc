import { isObject, type Json, type JsonObject, member } from '../../../core/json.ts';
import { misconfigured } from '../http/input.ts';
import { isFile } from '../http/multipart.ts';
import { isVersion2 } from './document.ts';
import { type OpenApiOperation, type OpenApiParameter, qualifiedName } from './operation.ts';

export interface Argument {
  parameter: OpenApiParameter;
  value: NonNullable<Json>;
}

export interface Arguments {
  /** All but the body. */
  bound: Argument[];
  body: Json | undefined;
}

/** OpenAPI 3 says to ignore a declaration of these, and the call supplies them in its own way. */
const IMPLIED_HEADERS = /^(?:accept|authorization|content-type)$/i;

/** Gives each of a call's `parameters` its place in the request, and refuses any that would have none. */
export function bindArguments(operation: OpenApiOperation, given: JsonObject, idempotencyKey: string): Arguments {
  const leftOver = new Map(Object.entries(given));
  const all = operation.parameters.flatMap((parameter): Argument[] => {
    const key = Object.hasOwn(given, qualifiedName(parameter)) ? qualifiedName(parameter) : parameter.name;
    leftOver.delete(key);
    const value = member(given, key) ?? fallback(parameter, idempotencyKey);
    if (value !== undefined && value !== null) return [{ parameter, value }];
    const implied = parameter.in === 'header' && IMPLIED_HEADERS.test(parameter.name);
    if (implied || !(parameter.required || parameter.in === 'path')) return [];
    throw misconfigured(`${operation.id} needs the ${parameter.in} parameter "${parameter.name}"`);
  });

  const body = operation.requestBody
    ? takeRequestBody(operation, leftOver)
    : all.find(({ parameter }) => parameter.in === 'body')?.value;
  if (leftOver.size > 0) {
    const known = operation.parameters.map(({ name }) => name).concat(operation.requestBody ? 'requestBody' : []);
    const names = [...leftOver.keys()].map((name) => `"${name}"`).join(', ');
    throw misconfigured(`${operation.id} has no parameter ${names}: it takes ${known.join(', ') || 'none'}`);
  }
  const bound = all.filter(({ parameter }) => parameter.in !== 'body');
  for (const argument of bound) {
    const flaw = flawOf(argument, operation);
    if (flaw) throw misconfigured(`the parameter "${argument.parameter.name}" of ${operation.id} ${flaw}`);
  }
  return { bound, body };
}

function fallback(
  { name, in: place, required, default: value }: OpenApiParameter,
  idempotencyKey: string,
): Json | undefined {
  if (place === 'header' && name.toLowerCase() === 'idempotency-key') return idempotencyKey;
  return required ? value : undefined;
}

/** Removes from `leftOver` what makes up the body. */
function takeRequestBody({ id, requestBody }: OpenApiOperation, leftOver: Map<string, Json>): Json | undefined {
  const name = ['requestBody', 'body'].find((candidate) => leftOver.has(candidate));
  const members = leftOver.size > 0 ? Object.fromEntries(leftOver) : undefined;
  const body = name === undefined ? members : leftOver.get(name);
  if (name === undefined) leftOver.clear();
  else leftOver.delete(name);
  if ((body === undefined || body === null) && requestBody?.required)
    throw misconfigured(`${id} needs a request body: give it as the parameter "body"`);
  return body;
}

/** Why a value would not reach the server as it was given. */
function flawOf({ parameter, value }: Argument, { document }: OpenApiOperation): string | undefined {
  const items = [value].flat();
  // A URL drops or climbs such a segment, so the request would go to another resource.
  if (parameter.in === 'path' && items.every((item) => item === '' || item === '.' || item === '..'))
    return 'cannot be empty, "." or ".."';
  if (parameter.content || (parameter.in === 'formData' && items.length > 0 && items.every(isFile))) return undefined;
  if (typeof value === 'object' && Object.keys(value).length === 0) return 'is empty: pass null to leave it out';
  if (items.includes(null)) return 'cannot hold null';
  if (items.some(isObject) && (isVersion2(document) || parameter.in === 'path')) return 'cannot be a map';
  return undefined;
}

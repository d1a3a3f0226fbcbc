import { isObject, type Json, type JsonObject } from '../../../core/json.ts';
import type { ConnectorContext } from '../../context.ts';
import { concealEscaped, encodeForm } from '../http/form.ts';
import { FORM, isForm, isJson, isMultipart, MULTIPART } from '../http/media-type.ts';
import { isFile } from '../http/multipart.ts';
import type { RequestParts } from '../http/request.ts';
import { badDocument } from '../shared/source.ts';
import { type Argument, bindArguments } from './arguments.ts';
import { isVersion2 } from './document.ts';
import type { OpenApiOperation } from './operation.ts';
import { serverUrlOf } from './server.ts';
import { inCollectionFormat, inStyle, separatorOf } from './styles.ts';

/** The HTTP request that calls an operation. */
export function describeRequest(operation: OpenApiOperation, given: JsonObject, step: ConnectorContext): RequestParts {
  const { bound, body } = bindArguments(operation, given, step.idempotencyKey);
  const placed = (place: string) => bound.filter(({ parameter }) => parameter.in === place);
  const write = isVersion2(operation.document) ? inCollectionFormat : inStyle;
  const uri = serverUrlOf(operation) + pathAndQuery(operation, placed('path'), placed('query'), write);
  for (const { value } of bound) concealEscaped(value, step);

  const fields = placed('formData');
  const parts = isMultipartForm(operation, fields) ? fieldsByName(fields) : undefined;
  const form = parts || fields.length === 0 ? undefined : fields.map(write).join('&');
  const headers: JsonObject = {};
  const contentType = parts ? MULTIPART : form === undefined ? bodyType(operation, body) : FORM;
  if ((parts ?? form ?? body ?? null) !== null) headers['content-type'] = contentType;
  for (const header of placed('header')) headers[header.parameter.name.toLowerCase()] = write(header);
  const cookies = placed('cookie').flatMap((cookie) => inStyle(cookie).replaceAll(',', '%2C').split('&'));
  if (cookies.length > 0) headers.cookie = cookies.join('; ');

  const encoded = isForm(contentType) && isObject(body) ? encodeFormBody(operation, contentType, body, step) : body;
  return { method: operation.method, uri, headers, body: parts ?? form ?? encoded };
}

function pathAndQuery(
  { path: template, document }: OpenApiOperation,
  variables: Argument[],
  query: Argument[],
  write: (argument: Argument) => string,
): string {
  const named = (all: Argument[], name: string | undefined) => all.find(({ parameter }) => parameter.name === name);
  // Some documents tell operations apart by a query or a fragment in the path, although OpenAPI does not allow it.
  const [path, fixed = ''] = template.replace(/#.*/, '').split('?');
  const fill = (text: string) =>
    text.replace(/\{([^{}]*)\}/g, (_, name: string) => {
      const variable = named(variables, name);
      if (!variable) throw badDocument(document.source, `leaves a variable of ${template} undeclared`);
      return write(variable);
    });
  const kept = fixed.split('&').filter((pair) => pair !== '' && !named(query, pair.split('=')[0]));
  const pairs = [...kept.map(fill), ...query.map(write)];
  return fill(path!) + (pairs.length > 0 ? `?${pairs.join('&')}` : '');
}

function bodyType({ requestBody, consumes }: OpenApiOperation, body: Json | undefined): string {
  const offered = (requestBody ? Object.keys(requestBody.content) : consumes).filter((type) => !type.includes('*'));
  if (isObject(body) && holdsFile(Object.values(body)) && offered.some(isMultipart)) return MULTIPART;
  if (offered.length === 0 || offered.includes('application/json')) return 'application/json';
  return offered.find(isJson) ?? offered.find(isForm) ?? offered[0]!;
}

const holdsFile = (values: Json[]) => values.flat().some(isFile);

const isMultipartForm = ({ consumes }: OpenApiOperation, fields: Argument[]) =>
  fields.length > 0 &&
  (holdsFile(fields.map(({ value }) => value)) || (consumes.some(isMultipart) && !consumes.some(isForm)));

/** OpenAPI 2.0 joins a list into one field, unless its `collectionFormat` is `multi`. */
function fieldsByName(fields: Argument[]): JsonObject {
  const valueOf = (field: Argument) => {
    const [{ value }, separator] = [field, separatorOf(field)];
    return Array.isArray(value) && separator && !holdsFile(value) ? (value as string[]).join(separator) : value;
  };
  return Object.fromEntries(fields.map((field) => [field.parameter.name, valueOf(field)]));
}

function encodeFormBody(
  { requestBody }: OpenApiOperation,
  type: string,
  body: JsonObject,
  step: ConnectorContext,
): string {
  const pairs = Object.entries(body).map(([name, value]) => {
    const { style, explode = true } = requestBody?.content[type]?.encoding?.[name] ?? {};
    const flatLists = explode ? 'repeat' : 'comma';
    return encodeForm({ [name]: value }, style === 'deepObject' ? 'indices' : flatLists, step);
  });
  return pairs.filter(Boolean).join('&');
}

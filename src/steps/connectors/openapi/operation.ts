import { closest } from 'fastest-levenshtein';
import { z } from 'zod';
import { isObject, type Json, type JsonObject, member } from '../../../core/json.ts';
import { parseInput } from '../http/input.ts';
import type { ApiDocument } from '../shared/references.ts';
import { badDocument } from '../shared/source.ts';

const METHODS = ['get', 'put', 'post', 'delete', 'options', 'head', 'patch', 'trace'];

const parameterSchema = z.object({
  name: z.string(),
  in: z.enum(['path', 'query', 'header', 'cookie', 'body', 'formData']),
  required: z.boolean().optional(),
  default: z.custom<Json>().optional(),
  style: z.string().optional(),
  explode: z.boolean().optional(),
  collectionFormat: z.string().optional(),
  content: z.unknown().optional(),
});

const encodingSchema = z.object({ style: z.string().optional(), explode: z.boolean().optional() });
const mediaSchema = z.object({ encoding: z.record(z.string(), encodingSchema).optional() });

const operationSchema = z.object({
  parameters: z.array(parameterSchema),
  requestBody: z.object({ required: z.boolean().optional(), content: z.record(z.string(), mediaSchema) }).optional(),
  consumes: z.array(z.string()).default([]),
  security: z.array(z.record(z.string(), z.unknown())).default([]),
});

export type OpenApiParameter = z.infer<typeof parameterSchema>;

/** An operation, with all that it inherits from its path and its document. */
export interface OpenApiOperation extends Omit<z.infer<typeof operationSchema>, 'security'> {
  id: string;
  method: string;
  path: string;
  /** The first of its servers, in OpenAPI 3. */
  server: JsonObject;
  document: ApiDocument;
}

/** Unique within an operation, and also how a workflow tells apart two parameters of one name. */
export const qualifiedName = (parameter: OpenApiParameter): string => `${parameter.in}.${parameter.name}`;

export function findOperation(document: ApiDocument, id: string): OpenApiOperation {
  const { spec, source } = document;
  const all = Object.entries(document.map(spec.paths)).flatMap(([path, item]) => {
    // Unlike other references, a path item keeps the members beside its $ref.
    const shared = { ...document.map(item), ...(isObject(item) && item) };
    return METHODS.map((method) => ({ path, method, shared, own: document.map(shared[method]) }));
  });
  const [found, twin] = all.filter(({ own }) => own.operationId === id);
  if (twin) throw badDocument(source, `has more than one operation "${id}"`);
  if (!found) {
    const ids = all.map(({ own }) => own.operationId).filter((known) => typeof known === 'string');
    throw badDocument(
      source,
      `has no operation "${id}"${ids.length > 0 ? `: the nearest is "${closest(id, ids)}"` : ''}`,
    );
  }

  const { path, method, shared, own } = found;
  const inherited = {
    consumes: spec.consumes,
    security: spec.security,
    ...own,
    parameters: [...document.list(shared.parameters), ...document.list(own.parameters)].map((one) => document.map(one)),
    requestBody: own.requestBody === undefined ? undefined : requestBodyOf(document, own.requestBody),
  };
  const { security, ...declared } = parseInput(operationSchema, inherited, `the OpenAPI operation ${id}`);
  // Of two parameters with the same name and place, the later one overrides.
  const parameters = [...apiKeys(document, security), ...declared.parameters];
  const unique = new Map(parameters.map((parameter) => [qualifiedName(parameter), parameter]));
  const server = document.map([own, shared, spec].flatMap(({ servers }) => document.list(servers))[0]);
  return { ...declared, parameters: [...unique.values()], id, method, path, server, document };
}

function requestBodyOf(document: ApiDocument, value: Json): JsonObject {
  const body = document.map(value);
  const content = Object.entries(document.map(body.content)).map(([type, media]) => [type, document.map(media)]);
  return { ...body, content: Object.fromEntries(content) as JsonObject };
}

/** The standard has no policy for an API key, so a workflow passes the key as a parameter. */
function apiKeys(document: ApiDocument, security: Record<string, unknown>[]): OpenApiParameter[] {
  const { securityDefinitions, components } = document.spec;
  const schemes = document.map(securityDefinitions ?? document.map(components).securitySchemes);
  return security
    .flatMap((requirement) => Object.keys(requirement).map((name) => document.map(member(schemes, name))))
    .filter(({ type }) => type === 'apiKey')
    .flatMap((scheme) => parameterSchema.safeParse({ name: scheme.name, in: scheme.in }).data ?? []);
}

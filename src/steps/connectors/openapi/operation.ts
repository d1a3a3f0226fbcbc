import { closest } from 'fastest-levenshtein';
import { z } from 'zod';
import { isObject, type Json, type JsonObject, member } from '../../../core/json.ts';
import { parseInput } from '../http/input.ts';
import type { OpenApiDocument } from './document.ts';
import { badDocument } from '../shared/source.ts';

const METHODS = ['get', 'put', 'post', 'delete', 'options', 'head', 'patch', 'trace'];

const parameterSchema = z.looseObject({
  name: z.string(),
  in: z.enum(['path', 'query', 'header', 'cookie', 'body', 'formData']),
  required: z.boolean().optional(),
  default: z.custom<Json>().optional(),
});

const encodingSchema = z.object({ style: z.string().optional(), explode: z.boolean().optional() });
const mediaSchema = z.object({ encoding: z.record(z.string(), encodingSchema).optional() }).nullable();

const operationSchema = z.object({
  parameters: z.array(parameterSchema),
  requestBody: z.object({ required: z.boolean().optional(), content: z.record(z.string(), mediaSchema) }).optional(),
  consumes: z.array(z.string()).default([]),
  security: z.array(z.record(z.string(), z.unknown())).default([]),
});

export type Parameter = z.infer<typeof parameterSchema>;

/** An operation, with all that it inherits from its path and its document. */
export interface Operation extends Omit<z.infer<typeof operationSchema>, 'security'> {
  id: string;
  method: string;
  path: string;
  servers: Json | undefined;
  document: OpenApiDocument;
}

const objectAt = (value: Json | undefined): JsonObject => (isObject(value) ? value : {});
const listAt = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);

/** Unique within an operation, and also how a workflow tells apart two parameters of one name. */
export const qualifiedName = (parameter: Parameter): string => `${parameter.in}.${parameter.name}`;

export function findOperation(document: OpenApiDocument, id: string): Operation {
  const { spec } = document;
  const all = Object.entries(objectAt(spec.paths)).flatMap(([path, item]) =>
    METHODS.map((method) => ({ path, method, shared: objectAt(item), own: objectAt(objectAt(item)[method]) })),
  );
  const [found, twin] = all.filter(({ own }) => own.operationId === id);
  if (twin) throw badDocument(document, `has more than one operation "${id}"`);
  if (!found) {
    const ids = all.map(({ own }) => own.operationId).filter((known) => typeof known === 'string');
    throw badDocument(
      document,
      `has no operation "${id}"${ids.length > 0 ? `: the nearest is "${closest(id, ids)}"` : ''}`,
    );
  }

  const { path, method, shared, own } = found;
  const inherited = {
    consumes: spec.consumes,
    security: spec.security,
    ...own,
    parameters: [...listAt(shared.parameters), ...listAt(own.parameters)],
  };
  const { security, ...declared } = parseInput(operationSchema, inherited, `the OpenAPI operation ${id}`);
  // Of two parameters with the same name and place, the later one overrides.
  const parameters = [...apiKeys(spec, security), ...declared.parameters];
  const unique = new Map(parameters.map((parameter) => [qualifiedName(parameter), parameter]));
  const servers = [own.servers, shared.servers, spec.servers].find((list) => listAt(list).length > 0);
  return { ...declared, parameters: [...unique.values()], id, method, path, servers, document };
}

/** The standard has no policy for an API key, so a workflow passes it as a parameter. */
function apiKeys(spec: JsonObject, security: Record<string, unknown>[]): Parameter[] {
  const schemes = objectAt(spec.securityDefinitions ?? objectAt(spec.components).securitySchemes);
  return security
    .flatMap((requirement) => Object.keys(requirement).map((name) => objectAt(member(schemes, name))))
    .filter(({ type }) => type === 'apiKey')
    .flatMap((scheme) => parameterSchema.safeParse({ name: scheme.name, in: scheme.in }).data ?? []);
}

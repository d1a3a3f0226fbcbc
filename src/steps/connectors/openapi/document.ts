// eslint-disable-next-line @typescript-eslint/triple-slash-reference -- an ambient module cannot be imported
/// <reference path="./swagger-client.d.ts" />
import SwaggerClient from 'swagger-client';
import { Failure, messageOf } from '../../../core/failure.ts';
import type { JsonObject } from '../../../core/json.ts';
import type { ConnectorContext } from '../../context.ts';
import { bundle } from './bundle.ts';
import { badDocument, type Source } from './source.ts';

const MOST_PASSES = 4;

export interface OpenApiDocument {
  url: URL;
  /** With the references under `paths` resolved. It is shared between calls, so nothing may change it. */
  spec: JsonObject;
}

export async function loadDocument(source: Source, step: ConnectorContext): Promise<OpenApiDocument> {
  try {
    const { url, spec } = await bundle(source, step);
    // YAML reads an unquoted `swagger: 2.0` as a number.
    if (spec.swagger === 2) spec.swagger = '2.0';
    const isOpenApi3 = typeof spec.openapi === 'string' && /^3\.[01]\.\d+$/.test(spec.openapi);
    if (spec.swagger !== '2.0' && !isOpenApi3) throw badDocument(url, 'is not OpenAPI 2.0, 3.0.x or 3.1.x');
    return { url, spec: await resolveReferences(spec, url) };
  } catch (error) {
    throw error instanceof Failure ? error : badDocument(source.url, `cannot be understood: ${messageOf(error)}`);
  }
}

async function resolveReferences(spec: JsonObject, url: URL, pass = 1): Promise<JsonObject> {
  const { spec: resolved, errors: [error] = [] } = await SwaggerClient.resolve({
    spec,
    pathDiscriminator: ['paths'],
    // Normalizing renames operations, and merges parameters that share a name but not a place.
    skipNormalization: true,
    allowMetaPatches: false,
  });
  if (error) throw badDocument(url, `has a broken $ref: ${error.message}`);
  const result = resolved as JsonObject;
  // swagger-client looks inside only the first 3,000 values that it fills in, and silently leaves the others' $refs.
  const unfinished = JSON.stringify(result.paths ?? null).includes('"$ref":"');
  return unfinished && pass < MOST_PASSES ? resolveReferences(result, url, pass + 1) : result;
}

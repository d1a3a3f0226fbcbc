import { z } from 'zod';
import type { JsonObject } from '../../core/json.ts';
import { expressionIn } from '../read/expression-text.ts';
import { type Authentication, compileAuthentication } from './authentication.ts';
import { compileEndpoint } from './endpoint.ts';
import { compileTemplate, type Value } from './expression.ts';
import { anything, fields, map, text, textOrMap } from './shapes.ts';
import type { Site } from './site.ts';

/** A call's `with`, ready to evaluate. */
export interface CallInput {
  input: Value;
  authentication?: Authentication;
}

const response = { output: z.enum(['raw', 'content', 'response']).optional(), redirect: z.boolean().optional() };

const httpShape = fields({
  method: text,
  endpoint: textOrMap,
  headers: textOrMap.optional(),
  query: textOrMap.optional(),
  body: anything.optional(),
  ...response,
});

function compileHttp(site: Site, written: unknown): CallInput {
  const { endpoint: target, ...rest } = site.check(httpShape, written);
  const { endpoint, authentication } = compileEndpoint(site.at('endpoint'), target);
  const others = compileTemplate(site, rest, { forStep: true });
  return {
    authentication,
    input: (data, task) => ({ ...(others(data, task) as JsonObject), endpoint: endpoint(data, task) }),
  };
}

const openApiShape = fields({
  document: fields({ name: text.optional(), endpoint: textOrMap }),
  operationId: text,
  parameters: z.union([map, text]).optional(),
  authentication: textOrMap.optional(),
  ...response,
});

function compileOpenApi(site: Site, written: unknown): CallInput {
  const { document, authentication: policy, ...rest } = site.check(openApiShape, written);
  const { endpoint } = compileEndpoint(site.at('document', 'endpoint'), document.endpoint);
  const authentication = policy === undefined ? undefined : compileAuthentication(site.at('authentication'), policy);
  const others = compileTemplate(site, rest, { forStep: true });
  return {
    authentication,
    input: (data, task) => ({
      ...(others(data, task) as JsonObject),
      document: { endpoint: endpoint(data, task) },
      ...(authentication && { authentication: authentication.policy(data, task) }),
    }),
  };
}

/** The `with` of a call to a function or a registered step. */
export function compileArguments(site: Site, written: string | JsonObject = {}): CallInput {
  if (typeof written === 'string' && expressionIn(written) === undefined)
    site.refuse('`with` is a map, or one ${ } expression');
  if (typeof written === 'string')
    site.report('portability', 'an expression for the whole of `with` is an addition to the standard');
  return { input: compileTemplate(site, written, { forStep: true }) };
}

export const BUILT_IN_CALLS = new Map([
  ['http', compileHttp],
  ['openapi', compileOpenApi],
]);

export const UNSUPPORTED_CALLS = ['grpc', 'asyncapi', 'mcp', 'a2a'];

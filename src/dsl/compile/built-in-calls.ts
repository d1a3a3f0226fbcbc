import type { JsonObject } from '../../core/json.ts';
import { compileA2a } from '../calls/a2a.ts';
import { compileAsyncApi } from '../calls/asyncapi.ts';
import type { CallInput } from '../calls/call-input.ts';
import { compileGrpc } from '../calls/grpc.ts';
import { compileHttp, compileOpenApi } from '../calls/http.ts';
import { compileMcp } from '../calls/mcp.ts';
import { expressionIn } from '../read/expression-text.ts';
import { compileTemplate } from './expression.ts';
import type { Site } from './site.ts';

/** The `with` of a call to a function or a registered step. */
export function compileArguments(site: Site, written: string | JsonObject = {}): CallInput {
  if (typeof written === 'string' && expressionIn(written) === undefined)
    site.refuse('`with` is a map, or one ${ } expression');
  if (typeof written === 'string')
    site.report('portability', 'an expression for the whole of `with` is an addition to the standard');
  return { input: compileTemplate(site, written, { forStep: true }) };
}

export const BUILT_IN_CALLS = new Map<string, (site: Site, written: unknown, pointer: string) => CallInput>([
  ['http', compileHttp],
  ['openapi', compileOpenApi],
  ['grpc', compileGrpc],
  ['asyncapi', compileAsyncApi],
  ['mcp', compileMcp],
  ['a2a', compileA2a],
]);

/** The calls whose errors `statuses` classifies. */
export const CALLS_WITH_STATUSES = ['http', 'openapi', 'grpc'];

import { z } from 'zod';
import { compileAuthentication, type CompiledAuthentication } from './authentication.ts';
import type { Value } from './expression.ts';
import { fields, text, textOrMap } from './shapes.ts';
import type { Site } from './site.ts';
import { compileUri } from './uri.ts';

export const endpointShape = z.union([text, fields({ uri: text, authentication: textOrMap.optional() })]);

export function compileEndpoint(
  site: Site,
  written: unknown,
): { endpoint: Value; authentication?: CompiledAuthentication } {
  const endpoint = site.check(endpointShape, written);
  if (typeof endpoint === 'string') return { endpoint: compileUri(site, endpoint) };
  const uri = compileUri(site.at('uri'), endpoint.uri);
  if (endpoint.authentication === undefined) return { endpoint: (data, task) => ({ uri: uri(data, task) }) };
  const authentication = compileAuthentication(site.at('authentication'), endpoint.authentication);
  return {
    endpoint: (data, task) => ({ uri: uri(data, task), authentication: authentication.policy(data, task) }),
    authentication,
  };
}

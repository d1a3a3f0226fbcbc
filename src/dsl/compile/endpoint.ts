import { z } from 'zod';
import type { Json } from '../../core/json.ts';
import { expressionIn } from '../read/expression-text.ts';
import { compileExpression, compileTemplate, type Value, warnIfEmbedded } from './expression.ts';
import { fields, map, text, textOrMap } from './shapes.ts';
import type { Site } from './site.ts';

const FOR_STEP = { forStep: true };

const fromSecret = { use: text.optional() };
const policyShape = fields({
  basic: fields({ username: text.optional(), password: text.optional(), ...fromSecret }).optional(),
  bearer: fields({ token: text.optional(), ...fromSecret }).optional(),
  digest: map.optional(),
  oauth2: map.optional(),
  oidc: map.optional(),
}).refine((policy) => Object.keys(policy).length === 1, 'give one scheme, such as basic or bearer');

const CREDENTIALS = { basic: fields({ username: text, password: text }), bearer: fields({ token: text }) };

/** A secret holds the fields of the policy. For `bearer` it may be the token itself. */
function credentialsIn(name: string) {
  const secret = `$secrets[${JSON.stringify(name)}]`;
  return {
    basic: { username: `\${ ${secret}.username }`, password: `\${ ${secret}.password }` },
    bearer: { token: `\${ ${secret} | if type == "object" then .token // error else . end }` },
  };
}

export interface Authentication {
  policy: Value;
  /** `$authorization`. */
  descriptor: Value;
}

/** A policy, or one of `use.authentications` by name or as `{ use: name }`. */
export function compileAuthentication(reference: Site, written: Json): Authentication {
  const named = z.object({ use: text }).safeParse(written).data?.use;
  const [site, found] =
    named === undefined
      ? reference.resolve('authentications', written)
      : reference.at('use').resolve('authentications', named);
  const [scheme, credentials] = Object.entries(site.check(policyShape, found))[0]!;
  if (scheme !== 'basic' && scheme !== 'bearer') return site.at(scheme).unsupported(`${scheme} authentication`);
  const given = site.at(scheme);
  const template =
    'use' in credentials
      ? credentialsIn(given.check(fields({ use: text }), credentials).use)[scheme]
      : given.check(CREDENTIALS[scheme], credentials);
  const values = compileTemplate(given, template, FOR_STEP);
  const parameter = compileExpression(
    site,
    scheme === 'basic' ? String.raw`"\(.["username"]):\(.["password"])" | @base64` : '.["token"]',
    FOR_STEP,
  );
  return {
    policy: (data, task) => ({ [scheme]: values(data, task) }),
    descriptor: (data, task) => ({
      scheme: scheme === 'basic' ? 'Basic' : 'Bearer',
      parameter: parameter(values(data, task), task),
    }),
  };
}

/** A value stays inside its part of the URI. `.` and `..` cannot: encoded or not, they would move along the path. */
function uriVariable(name: string, inPath: boolean): string {
  const quoted = JSON.stringify(name);
  const refuse = (reason: string) => `error("the URI's {" + ${quoted} + "} ${reason}")`;
  return `(if type == "object" then .[${quoted}] else null end
    | if . == null then ""
      elif type == "object" or type == "array" then ${refuse('must be text, a number or a boolean')}
      elif ${inPath} and (. == "." or . == "..") then ${refuse('cannot be . or ..')}
      else tostring | @uri end)`;
}

/** An expression, or a template such as `/pets/{id}`, which becomes one so that the same rules hold for secrets. */
function compileUri(site: Site, written: string): Value {
  if (expressionIn(written) !== undefined) return compileExpression(site, written, FOR_STEP);
  warnIfEmbedded(site, written);
  const parts = written.split(/\{([^{}]+)\}/);
  if (parts.length === 1) return () => written;
  const terms = parts.map((part, index) =>
    index % 2 === 0 ? JSON.stringify(part) : uriVariable(part, !parts.slice(0, index).join('').includes('?')),
  );
  return compileExpression(site, terms.join(' + '), FOR_STEP);
}

const endpointShape = z.union([text, fields({ uri: text, authentication: textOrMap.optional() })]);

export function compileEndpoint(site: Site, written: unknown): { endpoint: Value; authentication?: Authentication } {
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

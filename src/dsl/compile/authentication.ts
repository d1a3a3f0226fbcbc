import { z } from 'zod';
import { CLIENT_METHODS, GRANTS, lackingForToken, SCHEMES, TOKEN_ENCODINGS } from '../../core/calls.ts';
import type { Json, JsonObject } from '../../core/json.ts';
import { compileExpression, compileTemplate, FOR_STEP, type Value } from './expression.ts';
import { fields, map, text } from './shapes.ts';
import type { Site } from './site.ts';
import { compileUri } from './uri.ts';

type Scheme = (typeof SCHEMES)[number];

const policyShape = fields(Object.fromEntries([...SCHEMES, 'tls'].map((name) => [name, map.optional()]))).refine(
  (policy) => Object.keys(policy).length === 1 || (Object.keys(policy).length === 2 && 'tls' in policy),
  'give one scheme, such as basic or bearer',
);

const login = fields({ username: text, password: text });
const token = fields({ token: text, type: text }).optional();
const texts = z.array(text).optional();
const oidc = () => ({
  authority: text,
  grant: z.enum(GRANTS),
  client: fields({
    id: text.optional(),
    secret: text.optional(),
    assertion: text.optional(),
    authentication: z.enum(CLIENT_METHODS).optional(),
  }).optional(),
  request: z.looseObject({ encoding: z.enum(TOKEN_ENCODINGS).optional() }).optional(),
  issuers: texts,
  scopes: texts,
  audiences: texts,
  username: text.optional(),
  password: text.optional(),
  subject: token,
  actor: token,
  redirectUri: text.optional(),
  codeVerifier: text.optional(),
});

export const SCHEME_SHAPES = {
  basic: login,
  bearer: fields({ token: text }),
  digest: login,
  oauth2: z.lazy(() => fields({ ...oidc(), endpoints: z.looseObject({ token: text.optional() }).optional() })),
  oidc: z.lazy(() => fields(oidc())),
};

export const tlsShape = fields({
  certificate: text.optional(),
  key: text.optional(),
  passphrase: text.optional(),
  ca: text.optional(),
});

/** `$authorization`. A digest or a token is worked out inside the step, and never reaches the run. */
const DESCRIPTORS = {
  basic: { scheme: 'Basic', parameter: String.raw`"\(.["username"]):\(.["password"])" | @base64` },
  bearer: { scheme: 'Bearer', parameter: '.["token"]' },
  digest: { scheme: 'Digest', parameter: 'null' },
  oauth2: { scheme: 'Bearer', parameter: 'null' },
  oidc: { scheme: 'Bearer', parameter: 'null' },
};

/** A secret holds the fields of the policy. For `bearer` it may be the token itself. */
function credentialsIn(name: string, scheme: Scheme): Json {
  const secret = `$secrets[${JSON.stringify(name)}]`;
  if (scheme === 'oauth2' || scheme === 'oidc') return `\${ ${secret} }`;
  if (scheme === 'bearer') return { token: `\${ ${secret} | if type == "object" then .token // error else . end }` };
  return { username: `\${ ${secret}.username }`, password: `\${ ${secret}.password }` };
}

function compileCredentials(site: Site, scheme: Scheme, written: JsonObject): Value {
  if ('use' in written)
    return compileTemplate(site, credentialsIn(site.check(fields({ use: text }), written).use, scheme), FOR_STEP);
  const credentials = site.check(SCHEME_SHAPES[scheme], written);
  if (!('authority' in credentials)) return compileTemplate(site, credentials, FOR_STEP);
  site.additions(credentials, 'redirectUri', 'codeVerifier');
  const lacking = lackingForToken(credentials);
  if (lacking) site.report('warning', `no token can be had: ${lacking}`, true);
  const { authority: template, ...rest } = credentials;
  const authority = compileUri(site.at('authority'), template);
  const others = compileTemplate(site, rest as JsonObject, FOR_STEP);
  return (data, task) => ({ ...(others(data, task) as JsonObject), authority: authority(data, task) });
}

function compileTls(site: Site, written: JsonObject): Value {
  if ('use' in written) {
    const { use } = site.check(fields({ use: text }), written);
    return compileTemplate(site, `\${ $secrets[${JSON.stringify(use)}] }`, FOR_STEP);
  }
  const tls = site.check(tlsShape, written);
  if ((tls.certificate === undefined) !== (tls.key === undefined))
    site.refuse('give both `certificate` and `key`, or neither', true);
  // A value that is not a secret would be stored with the definition or the run.
  for (const name of ['key', 'passphrase'] as const)
    if (tls[name] !== undefined && !/^\s*\$\{.*\$secrets\b/s.test(tls[name]))
      site.at(name).refuse(`\`${name}\` must come from a secret, as in \${ $secrets.bank.${name} }`);
  return compileTemplate(site, tls, FOR_STEP);
}

export interface CompiledAuthentication {
  policy: Value;
  /** `$authorization`. */
  descriptor: Value;
}

/** A policy, or one of `use.authentications` by name or as `{ use: name }`. */
export function compileAuthentication(reference: Site, written: Json): CompiledAuthentication {
  const named = z.object({ use: text }).safeParse(written).data?.use;
  const [site, found] =
    named === undefined
      ? reference.resolve('authentications', written)
      : reference.at('use').resolve('authentications', named);
  const policy = site.check(policyShape, found);
  site.additions(policy, 'tls');
  const { tls: writtenTls, ...schemes } = policy;
  const tls = writtenTls && compileTls(site.at('tls'), writtenTls);
  const [scheme, credentials] = (Object.entries(schemes)[0] ?? []) as [Scheme | undefined, JsonObject];
  if (!scheme) return { policy: (data, task) => ({ tls: tls!(data, task) }), descriptor: () => null };
  const values = compileCredentials(site.at(scheme), scheme, credentials);
  const parameter = compileExpression(site, DESCRIPTORS[scheme].parameter, FOR_STEP);
  return {
    policy: (data, task) => ({ [scheme]: values(data, task), ...(tls && { tls: tls(data, task) }) }),
    descriptor: (data, task) => ({ ...DESCRIPTORS[scheme], parameter: parameter(values(data, task), task) }),
  };
}

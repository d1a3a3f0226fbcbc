import { z } from 'zod';
import { CLIENT_METHODS, GRANTS, SCHEMES, TOKEN_ENCODINGS } from '../../../core/calls.ts';

// YAML reads `password: 1234` as a number.
const credential = z.union([z.string(), z.number(), z.bigint()], 'expected text').transform(String);
const filled = credential.pipe(z.string().min(1, 'is empty'));
const login = z.strictObject({ username: credential, password: credential });
const token = z.strictObject({ token: filled, type: z.string() });
const texts = z.array(z.string()).default([]);

const oidcSchema = z.strictObject({
  authority: z.url({ protocol: /^https?$/, error: 'expected an http: or https: URL' }),
  grant: z.enum(GRANTS),
  client: z
    .strictObject({
      id: filled.optional(),
      secret: filled.optional(),
      assertion: filled.optional(),
      authentication: z.enum(CLIENT_METHODS).optional(),
    })
    .default({}),
  request: z.object({ encoding: z.enum(TOKEN_ENCODINGS).optional() }).optional(),
  issuers: texts,
  scopes: texts,
  audiences: texts,
  username: credential.optional(),
  password: credential.optional(),
  subject: token.optional(),
  actor: token.optional(),
  redirectUri: filled.optional(),
  codeVerifier: filled.optional(),
});

const oauth2Schema = oidcSchema.extend({
  endpoints: z.object({ token: z.string().default('/oauth2/token') }).prefault({}),
});

const tlsSchema = z.strictObject({
  certificate: filled.optional(),
  key: filled.optional(),
  passphrase: filled.optional(),
  ca: filled.optional(),
});

export const authenticationSchema = z
  .strictObject(
    {
      basic: login.optional(),
      bearer: z.strictObject({ token: filled }).optional(),
      digest: login.optional(),
      oauth2: oauth2Schema.optional(),
      oidc: oidcSchema.optional(),
      tls: tlsSchema.optional(),
    },
    `expected one of the supported schemes: ${SCHEMES.join(', ')}`,
  )
  .refine(
    ({ tls, ...schemes }) => (Object.values(schemes).filter(Boolean).length || Number(Boolean(tls))) === 1,
    `expected one of ${SCHEMES.join(', ')}`,
  );

/** A policy may have only `tls`. */
export const hasScheme = (policy: Authentication | null | undefined): boolean =>
  SCHEMES.some((scheme) => policy?.[scheme]);

export const endpointSchema = z.preprocess(
  (endpoint) => (typeof endpoint === 'string' ? { uri: endpoint } : endpoint),
  z.strictObject(
    { uri: z.string(), authentication: authenticationSchema.nullish() },
    'expected a URI, or { uri, authentication }',
  ),
);

export type Login = z.infer<typeof login>;
/** An OAuth 2 policy, or an OpenID Connect policy, which has no `endpoints` and discovers them. */
export type TokenPolicy = z.infer<typeof oidcSchema> & { endpoints?: { token: string }; tls?: Authentication['tls'] };
export type Authentication = z.infer<typeof authenticationSchema>;
export type Endpoint = z.infer<typeof endpointSchema>;

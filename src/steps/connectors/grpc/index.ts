import { z } from 'zod';
import { messageOf } from '../../../core/failure.ts';
import type { Connector } from '../../context.ts';
import { authorization, withCredentials } from '../authentication/credentials.ts';
import { authenticationSchema } from '../authentication/policy.ts';
import { mapSchema, misconfigured, parseInput } from '../http/input.ts';
import { classifierFor } from '../http/statuses.ts';
import { locate, resourceSchema } from '../shared/source.ts';
import { invoke, usesTls } from './invoke.ts';
import { loadLibraries } from './libraries.ts';
import { decode, encode } from './messages.ts';
import { findMethod } from './proto.ts';
import { failureOf, isUnauthenticated } from './statuses.ts';

const grpcCallSchema = z.strictObject({
  proto: resourceSchema,
  service: z.strictObject({
    name: z.string(),
    host: z.union(
      [z.hostname(), z.ipv6().transform((address) => `[${address}]`)],
      'expected a host name or an address',
    ),
    port: z.int().min(1).max(65_535).default(443),
    tls: z.boolean().optional(),
    authentication: authenticationSchema.nullish(),
  }),
  method: z.string(),
  arguments: mapSchema.nullish(),
});

/** One attempt of `call: grpc`. */
export const callGrpc: Connector = async (input, step) => {
  const libraries = await loadLibraries();
  const { proto, service, ...call } = parseInput(grpcCallSchema, input, 'with');
  const classify = classifierFor(step, false);
  const method = await findMethod(locate('proto file', proto.endpoint, step), service.name, call.method, step);
  let message: Buffer;
  try {
    message = encode(libraries, method.request, call.arguments ?? {});
  } catch (error) {
    throw misconfigured(`with.arguments: ${messageOf(error)}`);
  }
  if (service.authentication?.tls) throw misconfigured("a policy's tls is only for calls over HTTP");
  const target = { address: `${service.host}:${service.port}`, tls: usesTls(service) };
  const outcome = await withCredentials(
    service.authentication,
    step,
    (credentials) => invoke(target, method.path, message, credentials && authorization(credentials, step), step),
    ({ result }) => result !== undefined && isUnauthenticated(result),
  );
  const failure = failureOf(method.path, outcome, classify);
  if (failure) throw failure;
  return decode(libraries, method, outcome);
};

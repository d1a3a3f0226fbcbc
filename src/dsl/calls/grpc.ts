import { z } from 'zod';
import { fields, resourceShape, text, textOrMap } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import { authentication, type CallInput, members, resource } from './call-input.ts';

export const grpcShape = z.lazy(() =>
  fields({
    proto: resourceShape,
    service: fields({
      name: text,
      host: text,
      port: z
        .union([z.int().min(0).max(65_535), text.regex(/^\s*\$\{/, 'a port is a number, or an expression')])
        .optional(),
      tls: z.boolean().optional(),
      authentication: textOrMap.optional(),
    }),
    method: text,
    arguments: textOrMap.optional(),
  }),
);

export function compileGrpc(site: Site, written: unknown): CallInput {
  const call = site.check(grpcShape, written);
  site.at('service').additions(call.service, 'tls');
  return members({ proto: resource, service: members({ authentication }) })(site, call);
}

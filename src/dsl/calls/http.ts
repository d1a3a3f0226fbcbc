import { z } from 'zod';
import { anything, fields, map, resourceShape, text, textOrMap } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import { authentication, type CallInput, endpoint, members, resource } from './call-input.ts';

const response = { output: z.enum(['raw', 'content', 'response']).optional(), redirect: z.boolean().optional() };

export const httpShape = z.lazy(() =>
  fields({
    method: text,
    endpoint: textOrMap,
    headers: textOrMap.optional(),
    query: textOrMap.optional(),
    body: anything.optional(),
    ...response,
  }),
);

export const compileHttp = (site: Site, written: unknown): CallInput =>
  members({ endpoint })(site, site.check(httpShape, written));

export const openApiShape = z.lazy(() =>
  fields({
    document: resourceShape,
    operationId: text,
    parameters: z.union([map, text]).optional(),
    authentication: textOrMap.optional(),
    ...response,
  }),
);

export const compileOpenApi = (site: Site, written: unknown): CallInput =>
  members({ document: resource, authentication })(site, site.check(openApiShape, written));

import { z } from 'zod';
import { type Failure, standardFailure } from '../../../core/failure.ts';
import { isObject, type JsonObject } from '../../../core/json.ts';

/** A call that cannot be made as written. Nothing was sent. Quote no value in `detail`: it may be a credential. */
export const misconfigured = (detail: string): Failure =>
  standardFailure('configuration', detail, { retryable: false, outcomeUnknown: false });

/** `where` is what the workflow file calls `value`, so that each complaint starts with a path the author knows. */
export function parseInput<T>(schema: z.ZodType<T>, value: unknown, where: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const complaints = result.error.issues.map(({ path, message }) => `${[where, ...path].join('.')}: ${message}`);
  throw misconfigured(complaints.join('; '));
}

export const mapSchema = z.custom<JsonObject>(isObject, 'expected a map');

export const methodSchema = z
  .string()
  .regex(/^(?!connect$)[a-z][a-z-]*$/i, 'expected an HTTP method, such as get or post');

/** The members of `with` that say what to do with the response. */
export const responseOptions = {
  output: z.enum(['raw', 'content', 'response']).nullish(),
  redirect: z.boolean().nullish(),
};

export type ResponseOptions = z.infer<z.ZodObject<typeof responseOptions>>;

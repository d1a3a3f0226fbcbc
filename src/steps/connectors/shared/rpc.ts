import { z } from 'zod';
import { Failure, messageOf, standardFailure } from '../../../core/failure.ts';
import type { Json } from '../../../core/json.ts';
import { standardName, standardType } from '../../../core/problem.ts';

// JSON-RPC, which MCP and A2A are built on. The standard makes every failure of theirs a `runtime` error.

export const rpcErrorSchema = z.object({ code: z.number(), message: z.string(), data: z.custom<Json>().optional() });

/** The codes by which any server says that it did not act, as HTTP statuses. */
const REFUSALS: Record<number, number> = { [-32700]: 400, [-32600]: 400, [-32601]: 404, [-32602]: 400 };

export function rpcFailure(
  method: string,
  error: z.infer<typeof rpcErrorSchema>,
  own: typeof REFUSALS,
  hasBegun = false,
): Failure {
  const { code, message, data = null } = error;
  const status = own[code] ?? REFUSALS[code] ?? 500;
  const marks = { status, retryable: status === 500, outcomeUnknown: status === 500 || hasBegun };
  return standardFailure('runtime', `${method} failed: ${message}`, { ...marks, data: { code, message, data } });
}

/** The failure for a response that a retry would not improve. */
export const unusableAnswer = (method: string, reason: unknown): Failure =>
  standardFailure('runtime', `the answer to ${method} cannot be used: ${messageOf(reason)}`, {
    title: 'Unusable Response',
    retryable: false,
    outcomeUnknown: true,
  });

export const unanswered = (method: string, reason: string): Failure =>
  standardFailure('runtime', `${method} was not answered: ${reason}`, { outcomeUnknown: true });

/** Gives a communication failure the `runtime` type, as the standard requires, and keeps its status and flags. */
export function asRuntimeError(failure: Failure, outcomeUnknown = failure.outcomeUnknown): Failure {
  const type = standardName(failure.type) === 'communication' ? standardType('runtime') : failure.type;
  return new Failure({ ...failure.toJSON(), type, outcomeUnknown });
}

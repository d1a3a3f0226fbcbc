import { z } from 'zod';
import type { ConnectorContext } from '../../context.ts';
import type { HeaderMap } from './headers.ts';
import { parseInput } from './input.ts';

export type Verdict = 'ok' | 'retry' | 'permanent';
/** `usual` overrides the status's default verdict, for a protocol that gives more information. */
export type Classifier = (status: number, usual?: Verdict) => Verdict;

const statusList = z.array(z.int().min(100).max(599)).default([]);
const statusesSchema = z.strictObject({ ok: statusList, retry: statusList, permanent: statusList }).refine((lists) => {
  const listed = Object.values(lists).flatMap((list) => [...new Set(list)]);
  return new Set(listed).size === listed.length;
}, 'a status may be in only one of ok, retry and permanent');

/** The server says that it did not act. A 302 or a 303 does not say so: it is also how a server points to a result. */
export const isRefusal = (status: number): boolean => status >= 300 && status < 500 && status !== 302 && status !== 303;

export function classifyByDefault(status: number, usual?: Verdict): Verdict {
  if (usual) return usual;
  if (status >= 200 && status < 300) return 'ok';
  return status >= 500 || [408, 425, 429].includes(status) ? 'retry' : 'permanent';
}

/**
 * What a failed response says beyond its status. Stripe tells whether a retry can help, and a request that was sent
 * twice may be answered 409 while the first is still being served.
 */
export function adviceIn(status: number, headers: HeaderMap, wasResent: boolean): Verdict | undefined {
  if (status < 400) return undefined;
  const shouldRetry = headers['stripe-should-retry'];
  if (shouldRetry === 'true' || (status === 409 && wasResent)) return 'retry';
  return shouldRetry === 'false' ? 'permanent' : undefined;
}

/** The default verdicts, under the task's `statuses` and `redirect`. */
export function classifierFor(step: ConnectorContext, redirect: boolean): Classifier {
  const { statuses = null } = step.settings;
  const overrides = statuses === null ? undefined : parseInput(statusesSchema, statuses, 'statuses');
  return (status, usual = classifyByDefault(status)) => {
    const listed = (['ok', 'retry', 'permanent'] as const).find((verdict) => overrides?.[verdict].includes(status));
    if (listed) return listed;
    if (redirect && status >= 300 && status < 400) return 'ok';
    // Providers answer 409 while an earlier request under the same key is still being served.
    if (status === 409 && step.afterUnknownOutcome) return 'retry';
    return usual;
  };
}

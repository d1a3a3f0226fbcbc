import { z } from 'zod';
import type { ConnectorContext } from '../../context.ts';
import { parseInput } from './input.ts';

export type Verdict = 'ok' | 'retry' | 'permanent';
/** `usual` is for a protocol that knows better than the status does. */
export type Classifier = (status: number, usual?: Verdict) => Verdict;

const statusList = z.array(z.int().min(100).max(599)).default([]);
const statusesSchema = z.strictObject({ ok: statusList, retry: statusList, permanent: statusList }).refine((lists) => {
  const listed = Object.values(lists).flatMap((list) => [...new Set(list)]);
  return new Set(listed).size === listed.length;
}, 'a status may be in only one of ok, retry and permanent');

/** The server says that it did not act. A 302 or a 303 does not say so: it is also how a server points to a result. */
export const isRefusal = (status: number): boolean => status >= 300 && status < 500 && status !== 302 && status !== 303;

export function classifyByDefault(status: number): Verdict {
  if (status >= 200 && status < 300) return 'ok';
  return status >= 500 || [408, 425, 429].includes(status) ? 'retry' : 'permanent';
}

/** The default verdicts, under the task's `statuses` and `redirect`. */
export function classifierFor(step: ConnectorContext, redirect: boolean): Classifier {
  const overrides = parseInput(statusesSchema, step.settings.statuses ?? {}, 'statuses');
  return (status, usual = classifyByDefault(status)) => {
    const listed = (['ok', 'retry', 'permanent'] as const).find((verdict) => overrides[verdict].includes(status));
    if (listed) return listed;
    if (redirect && status >= 300 && status < 400) return 'ok';
    // Providers answer 409 while an earlier request under the same key is still being served.
    if (status === 409 && step.afterUnknownOutcome) return 'retry';
    return usual;
  };
}

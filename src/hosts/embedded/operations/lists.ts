import { toMilliseconds } from '../../../core/duration.ts';
import { probeTime } from '../../../core/limits.ts';
import { shortType } from '../../../core/problem.ts';
import { type CauseRow, HOLDER, type LimiterRow, type RunQuery, type RunRow } from '../../../store/rows.ts';
import { readCause } from '../../causes.ts';
import type { CauseGroup, OpenBreaker, RunFilter, RunSummary } from '../../run-view.ts';

const iso = (time: number) => new Date(time).toISOString();

export function summaryOf(row: RunRow): RunSummary {
  return {
    id: row.id,
    workflow: row.workflow,
    status: row.status,
    startedAt: iso(row.startedAt),
    updatedAt: iso(row.updatedAt),
    needsAttention: row.attention === 1,
    ...(row.owner === HOLDER && { held: true }),
    ...(row.errorType !== null && { errorType: row.errorType }),
    ...(row.retryingSince !== null && { retryingSince: iso(row.retryingSince) }),
  };
}

export function queryOf({ errorType, retryingFor, ...rest }: RunFilter & { before?: string }, now: number): RunQuery {
  const failingSince = retryingFor === undefined ? undefined : now - toMilliseconds(retryingFor);
  return { ...rest, errorType: errorType && shortType(errorType), failingSince };
}

export function causeGroupOf({ cause, workflow, count, blocked, since, example }: CauseRow): CauseGroup {
  return { id: cause, ...readCause(cause), workflow, count, blocked, since: iso(since), example };
}

export function openBreakerOf({ name, state: { limiter } }: LimiterRow): OpenBreaker {
  return {
    dependency: name,
    since: new Date(limiter.open!.since).toISOString(),
    probeAt: new Date(probeTime(limiter)!).toISOString(),
  };
}

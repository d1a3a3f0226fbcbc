import { optionalTsToMs, tsToMs } from '@temporalio/common';
import { EngineError } from '../../../core/engine-error.ts';
import { shortType } from '../../../core/problem.ts';
import { causeOf } from '../../causes.ts';
import type { IncidentView, RunStatus, RunSummary } from '../../run-view.ts';
import { CLERKS } from '../wire/events.ts';
import { KEEPER, REPAIR, repairIdOf } from '../wire/protocol.ts';
import { type Bug, findBug } from './bugs.ts';
import { memoOf, TERMINATED } from './closings.ts';
import { isInFlight, troubleOf } from './pending.ts';
import type { Description, ExecutionInfo, Server } from './server.ts';

/** Temporal's `WorkflowExecutionStatus`. */
export const STATUS = { running: 1, completed: 2, failed: 3, canceled: 4 };
const ENDED: Record<number, RunStatus> = { [STATUS.completed]: 'completed', [STATUS.canceled]: 'cancelled' };

export const isOpen = (description: Description | undefined): description is Description =>
  Number(description?.workflowExecutionInfo?.status) === STATUS.running;

/** A run as the server has it now. */
export interface Found {
  id: string;
  /** Absent once the namespace's retention has passed, while the run still needs repair. */
  main?: Description;
  repair?: Description;
  /** Whichever of the two is open. */
  open?: Description;
  bug?: Bug;
  encoded?: boolean;
}

const typeOf = (description: Description | undefined) => description?.workflowExecutionInfo?.type?.name;

export const notFound = (server: Server, id: string): EngineError =>
  new EngineError('not-found', `there is no run ${JSON.stringify(id)} in the namespace ${server.namespace}`);

export async function find(server: Server, id: string): Promise<Found> {
  const named = await server.describe({ workflowId: id });
  const main = [REPAIR, KEEPER, ...CLERKS].some((own) => own === typeOf(named)) ? undefined : named;
  const repairId = named ? memoOf(main?.workflowExecutionInfo, 'unwind')?.repair : repairIdOf(id);
  const other = repairId === undefined ? named : await server.describe({ workflowId: repairId });
  const repair = typeOf(other) === REPAIR ? other : undefined;
  if (!main && !repair) throw notFound(server, id);
  const open = [main, repair].find(isOpen);
  const encoded = await server.decode([main, repair]);
  return { id, main, repair, open, encoded, bug: open && (await findBug(server, open)) };
}

export function incidentsOf({ main, repair }: Pick<Found, 'main' | 'repair'>): IncidentView[] {
  const info = (repair ?? main)!.workflowExecutionInfo;
  // A repair workflow that is gone has done its work.
  if (!repair && memoOf(info, 'unwind')?.repair) return [];
  return memoOf(info, 'unwindIncidents') ?? memoOf(info, 'unwind')?.incidents ?? [];
}

function statusOf({ main, repair, bug }: Found, isHeld: boolean): RunStatus {
  if (!main) return memoOf(repair!.workflowExecutionInfo, 'unwind')!.of!.status;
  const info = main.workflowExecutionInfo!;
  if (Number(info.status) !== STATUS.running) return ENDED[Number(info.status)] ?? 'faulted';
  const { suspended, undoing } = memoOf(info, 'unwind') ?? {};
  if (bug || isHeld) return 'blocked';
  if (suspended) return 'suspended';
  if (undoing) return 'undoing';
  if (main.pendingActivities?.some(isInFlight)) return 'running';
  return Number(info.historyLength) <= 2 && !memoOf(info, 'unwind') ? 'pending' : 'waiting';
}

/** Terminated, or timed out by the server. Neither lets a run undo anything. */
export const wasCutOff = (info: ExecutionInfo | null | undefined): boolean => Number(info?.status) > STATUS.canceled;

const iso = (time: number) => new Date(time).toISOString();

function longestFailing(open: Description | undefined) {
  const steps = (open?.pendingActivities ?? []).flatMap((activity) => troubleOf(activity) ?? []);
  const body = memoOf(open?.workflowExecutionInfo, 'unwind')?.retrying;
  const all = [...steps.filter(({ error }) => !error.benign), ...(body ? [body] : [])];
  return all.sort((one, other) => one.since - other.since)[0];
}

export const causeIn = (found: Found): string | undefined =>
  causeOf({
    bug: wasCutOff(found.main?.workflowExecutionInfo) ? TERMINATED : found.bug?.error,
    incidents: incidentsOf(found).map((incident) => ({ ...incident, holds: incident.blocks })),
    failing: longestFailing(found.open),
    isRepairing: isOpen(found.repair),
  });

export function summaryOf(found: Found): RunSummary {
  const { id, main, repair, open, bug } = found;
  const info = (main ?? repair)!.workflowExecutionInfo!;
  const standing = memoOf(info, 'unwind');
  const incidents = incidentsOf(found);
  const isCutOff = wasCutOff(main?.workflowExecutionInfo);
  const blocker = bug?.error ?? incidents.find(({ blocks }) => blocks)?.error;
  const activities = open?.pendingActivities ?? [];
  const failing = longestFailing(open);
  const error = (isCutOff ? TERMINATED : standing?.error) ?? blocker ?? failing?.error ?? incidents[0]?.error;
  const times = [info.startTime, info.closeTime, ...activities.map((activity) => activity.lastStartedTime)];
  return {
    id,
    workflow: standing?.of?.workflow ?? info.type!.name!,
    status: statusOf(found, blocker !== undefined),
    startedAt: iso(standing?.startedAt ?? tsToMs(info.startTime)),
    updatedAt: iso(Math.max(...times.map((time) => optionalTsToMs(time) ?? 0))),
    needsAttention: isCutOff || bug !== undefined || incidents.length > 0 || isOpen(repair),
    ...(error && { errorType: shortType(error.type) }),
    ...(failing && { retryingSince: iso(failing.since) }),
  };
}

/** Whether the run can do no more without an operator. */
export function isAtRest({ open }: Found): boolean {
  if (!open) return true;
  const { of } = memoOf(open.workflowExecutionInfo, 'unwind') ?? {};
  const isDue = ({ nextAttemptScheduleTime: next }: { nextAttemptScheduleTime?: ExecutionInfo['startTime'] }) =>
    (optionalTsToMs(next) ?? 0) <= Date.now();
  return !open.pendingWorkflowTask && !of?.repairing && !open.pendingActivities?.some(isDue);
}

// The server terminates a workflow at 50 MB or 51,200 events of history, and refuses its signals past 10,000. It adds
// signals to a history whether or not a worker is there to continue as new, so the sender checks the size first.
import { setTimeout as sleep } from 'node:timers/promises';
import { optionalTsToMs } from '@temporalio/common';
import { EngineError } from '../../../core/engine-error.ts';
import { valuesOf } from '../wire/payloads.ts';
import { SYSTEM_ACTIVITY } from '../wire/system-activities.ts';
import { grpcErrorOf } from './connect.ts';
import { isOpen } from './describe.ts';
import type { Description, ExecutionId, ExecutionInfo, Server } from './server.ts';

/**
 * For a workflow that has yet to handle what it was sent. One workflow task must take it all within 10 s, on a busy
 * worker too, and an operator's commands need signals as well.
 */
const WHILE_BEHIND = { bytes: 8_000_000, events: 5000 };
/**
 * The most events that may wait for one workflow task while no worker is getting through it. The SDK takes about 1 ms of
 * CPU for each signal, and a task that times out is started again from its first signal.
 */
const MOST_UNHANDLED = 1000;
/** For any workflow. It leaves a run enough history to undo itself. */
const AT_MOST = { bytes: 36_000_000, events: 36_000 };
/** One process has at most this share of the remaining room in flight, since others may be sending too. */
const SHARE = 1 / 8;
/**
 * A state that is stored in blobs is read into the history. In a history below this size, the largest state still fits.
 */
const FITS_ANY_STATE = 2_000_000;
const BYTES_IN_A_BLOB = 600_000;

const LONGEST_WAIT = 10_000;
const POLL_EVERY = 100;
/** A workflow task that no worker has taken for this long is not worth waiting for. */
const UNATTENDED_AFTER = 3000;

export interface OutgoingSignal {
  workflowId: string;
  bytes: number;
  /** The workflow, as an error names it. */
  what?: string;
  /** The signal is small and rare, so it is sent even to a workflow that is behind. */
  isUrgent?: boolean;
}

/** The workflow was not sent the signal. */
export class NoRoom extends EngineError {
  constructor(readonly signal: OutgoingSignal) {
    const { workflowId, what = workflowId } = signal;
    super(
      'unavailable',
      `the history of ${what} is near Temporal's limit, so the event was not accepted: send it again once a worker has caught up`,
    );
  }
}

/** Running totals of what this process has sent to one workflow. */
interface Traffic {
  users: number;
  begun: { bytes: number; events: number };
  ended: { bytes: number; events: number };
}

const isBehind = ({ pendingWorkflowTask, pendingActivities }: Description) =>
  !!pendingWorkflowTask ||
  !!pendingActivities?.some(({ activityType }) => activityType?.name === `${SYSTEM_ACTIVITY}recall`);

function isUnattended({ pendingWorkflowTask: task }: Description): boolean {
  if (!task) return false;
  const waited = Date.now() - (optionalTsToMs(task.scheduledTime) ?? Date.now());
  return (task.attempt ?? 1) > 2 || (!task.startedTime && waited > UNATTENDED_AFTER);
}

async function bytesInBlobs(server: Server, execution: ExecutionId): Promise<number> {
  const event = await server.firstEvent(execution);
  // A workflow that cannot be decrypted cannot run, so its state is never read into its history.
  await server.decode(event).catch(() => {});
  const ref = valuesOf(event.workflowExecutionStartedEventAttributes?.input).at(-1);
  const { kept } = Object(ref) as { kept?: unknown };
  return Array.isArray(kept) ? kept.length * BYTES_IN_A_BLOB : 0;
}

/** Counts the events since the last completed workflow task, up to the limit. A shorter history is counted whole, unread. */
async function unhandledIn(server: Server, { execution, historyLength }: ExecutionInfo): Promise<number> {
  if (Number(historyLength) < MOST_UNHANDLED) return Number(historyLength);
  let count = 0;
  for await (const event of server.history(execution as ExecutionId, { newestFirst: true, pageSize: 100 }))
    if (event.workflowTaskCompletedEventAttributes || ++count === MOST_UNHANDLED) break;
  return count;
}

/** How many bytes and events a workflow can still take. A closed workflow is replaced by the signal, or refuses it. */
async function roomIn(server: Server, { workflowId, isUrgent }: OutgoingSignal) {
  const description = await server.describe({ workflowId });
  const info = isOpen(description) ? description.workflowExecutionInfo! : undefined;
  const used = { bytes: Number(info?.historySizeBytes ?? 0), events: Number(info?.historyLength ?? 0) };
  const room = { bytes: (AT_MOST.bytes - used.bytes) * SHARE, events: (AT_MOST.events - used.events) * SHARE };
  if (!info || isUrgent || !isBehind(description!)) return { ...room, mayGrow: true };
  if (used.bytes > FITS_ANY_STATE && used.bytes < WHILE_BEHIND.bytes)
    used.bytes += await bytesInBlobs(server, info.execution as ExecutionId);
  const mayGrow = !isUnattended(description!);
  if (!mayGrow) room.events = Math.min(room.events, MOST_UNHANDLED - (await unhandledIn(server, info)));
  return {
    bytes: Math.min(room.bytes, WHILE_BEHIND.bytes - used.bytes),
    events: Math.min(room.events, WHILE_BEHIND.events - used.events),
    mayGrow,
  };
}

const trafficByServer = new WeakMap<Server, Map<string, Traffic>>();

function trafficTo(server: Server, workflowId: string): Traffic & { leave(): void } {
  if (!trafficByServer.has(server)) trafficByServer.set(server, new Map());
  const all = trafficByServer.get(server)!;
  const traffic = all.get(workflowId) ?? { users: 0, begun: { bytes: 0, events: 0 }, ended: { bytes: 0, events: 0 } };
  all.set(workflowId, traffic);
  traffic.users++;
  return { ...traffic, leave: () => void (--traffic.users === 0 && all.delete(workflowId)) };
}

/**
 * Calls `send` once every one of the workflows has room for its signal. It waits up to `longestWait` for a worker to make
 * room, and then rejects with `NoRoom`.
 */
export async function withRoom<Result>(
  server: Server,
  signals: OutgoingSignal[],
  send: () => Promise<Result>,
  longestWait = LONGEST_WAIT,
): Promise<Result> {
  const deadline = Date.now() + longestWait;
  const targets = signals.map((signal) => ({ signal, traffic: trafficTo(server, signal.workflowId) }));
  const count = (total: 'begun' | 'ended') => {
    for (const { signal, traffic } of targets) {
      traffic[total].bytes += signal.bytes;
      traffic[total].events++;
    }
  };
  try {
    for (;;) {
      const checks = await Promise.all(
        targets.map(async ({ signal, traffic: { begun, ended } }) => {
          // A signal that is acknowledged after this point may be missing from the description.
          const described = { ...ended };
          return { signal, begun, described, room: await roomIn(server, signal) };
        }),
      );
      const full = checks.find(
        ({ signal, begun, described, room }) =>
          begun.bytes - described.bytes + signal.bytes > room.bytes || begun.events - described.events >= room.events,
      );
      if (!full) break;
      const isHopeless = !full.room.mayGrow && (full.signal.bytes > full.room.bytes || full.room.events <= 0);
      if (isHopeless || Date.now() >= deadline) throw new NoRoom(full.signal);
      await sleep(POLL_EVERY);
    }
    count('begun');
    return await send()
      .finally(() => count('ended'))
      .catch((error: unknown) => {
        // A description has no count of signals, so a workflow that handles them as they come can reach that limit.
        throw grpcErrorOf(error)?.details.includes('limit for signal events') ? new NoRoom(signals[0]!) : error;
      });
  } finally {
    for (const { traffic } of targets) traffic.leave();
  }
}

/** Whether the workflow has room for the signal within `longestWait`. */
export const hasRoom = (server: Server, signal: OutgoingSignal, longestWait: number): Promise<boolean> =>
  withRoom(server, [signal], () => Promise.resolve(true), longestWait).catch((error: unknown) =>
    error instanceof NoRoom ? false : Promise.reject(error),
  );

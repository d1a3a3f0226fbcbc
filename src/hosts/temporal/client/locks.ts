import { sameJson } from '../../../core/json.ts';
import { fractionOf } from '../../../core/keys.ts';
import { type Deadlock, findDeadlock, type LockChange, type LockReads } from '../../../core/lock-rules.ts';
import { eventWorkflowId, LOCK } from '../wire/events.ts';
import { repairIdOf } from '../wire/protocol.ts';
import { memoOf } from './close-result.ts';
import { type DescribedRun, isOpen } from './describe.ts';
import type { Description, Server } from './server.ts';

// Each lock has a workflow, whose memo names its holder. A waiting run's memo names its lock. So none of this needs a
// worker or a key.

const DESCRIBED_AT_ONCE = 20;
/** Of Temporal's `ParentClosePolicy`. A detached child has it. */
const ABANDON = 2;

const statusIn = (description: Description | undefined) =>
  isOpen(description) ? memoOf(description.workflowExecutionInfo, 'unwind') : undefined;

async function holderOf(server: Server, taskQueue: string, name: string): Promise<string | undefined> {
  return statusIn(await server.describe({ workflowId: eventWorkflowId(taskQueue, LOCK, name) }))?.holder;
}

/** The run that holds the lock which this run waits for. */
export async function awaitedHolder(server: Server, { id, main }: DescribedRun): Promise<string | undefined> {
  const lock = statusIn(main)?.awaitedLock;
  const holder = lock && (await holderOf(server, main!.workflowExecutionInfo!.taskQueue!, lock.name));
  return holder === id ? undefined : holder;
}

async function awaitedBelow(server: Server, run: string): Promise<ReturnType<LockReads['awaitedBelow']>> {
  const earliest = new Map<string, number>();
  for (const unread = [run]; unread.length > 0;) {
    const ids = unread.splice(0, DESCRIBED_AT_ONCE);
    for (const description of await Promise.all(ids.map((workflowId) => server.describe({ workflowId })))) {
      const lock = statusIn(description)?.awaitedLock;
      if (lock && ids[0] !== run) earliest.set(lock.name, Math.min(lock.at, earliest.get(lock.name) ?? Infinity));
      for (const { workflowId, parentClosePolicy } of description?.pendingChildren ?? [])
        if (Number(parentClosePolicy) !== ABANDON) unread.push(workflowId!);
    }
  }
  // Each lock of a cycle searches by itself, and all must find the same latest wait. The fraction settles a tie.
  return Array.from(earliest, ([name, at]) => ({ name, at: at + fractionOf(name) })).sort((one, other) =>
    one.name < other.name ? -1 : 1,
  );
}

async function deadlockAt(server: Server, taskQueue: string, name: string): Promise<Deadlock | undefined> {
  const rule = findDeadlock(name);
  let next = rule.next();
  while (!next.done) {
    const { method, given } = next.value;
    const [subject] = given as [string];
    next = rule.next(
      await (method === 'holder' ? holderOf(server, taskQueue, subject) : awaitedBelow(server, subject)),
    );
  }
  return next.value;
}

/** Whether the run, or the workflow that repairs it, is open. */
async function canRelease(server: Server, run: string): Promise<boolean> {
  const main = await server.describe({ workflowId: run });
  const repair = main ? memoOf(main.workflowExecutionInfo, 'unwind')?.repair : repairIdOf(run);
  if (isOpen(main)) return true;
  return repair !== undefined && isOpen(await server.describe({ workflowId: repair }));
}

/** The change that frees a lock whose holder was terminated, or that ends a deadlock. */
export async function checkLock(
  server: Server,
  taskQueue: string,
  { name, holder, mayDeadlock }: { name: string; holder: string; mayDeadlock: boolean },
): Promise<LockChange | undefined> {
  if (!(await canRelease(server, holder))) return { action: 'release', name, run: holder };
  const deadlock = mayDeadlock ? await deadlockAt(server, taskQueue, name) : undefined;
  // The reads are no snapshot, so waits that never overlapped could look like a cycle, but not twice.
  return deadlock && sameJson(deadlock, await deadlockAt(server, taskQueue, name)) ? deadlock : undefined;
}

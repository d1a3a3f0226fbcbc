import { patched, workflowInfo } from '@temporalio/workflow';
import { type Problem, standardProblem } from '../../../core/problem.ts';
import type { Allowance, BlobOwner } from '../wire/overflow.ts';
import { WIRE_LIMIT } from '../wire/payloads.ts';

// The server terminates a workflow, with nothing undone, at 51,200 events, 50 MiB of history or 8 MiB of mutable state.

/** False in a history from before the budget, which must replay without it. It records a marker, so call it last. */
export const isBudgeted = (): boolean => patched('unwind.budget');

interface Size {
  events: number;
  bytes: number;
}

/** No more work starts once this much is recorded... */
const FULL: Size = { events: 36_000, bytes: 36_000_000 };
/** ...or would be, when what is in flight has ended. */
const FULL_IN_FLIGHT: Size = { events: 42_000, bytes: 42_000_000 };
/** The run is failed wherever it is, since only the undoing at its end can restart at any point. */
const CRITICAL: Size = { events: 46_000, bytes: 46_000_000 };
/** Even an undo's step is refused, which leaves that undo to an operator and lets the later undos run. */
const LAST: Size = { events: 50_000, bytes: 50_000_000 };

/** What an activity or a child may add beside its result, if it is cancelled and each of its events brings a workflow task. */
const OVERHEAD = { activity: { events: 8, bytes: 3000 }, child: { events: 12, bytes: 3000 } } satisfies object;

export type Work = keyof typeof OVERHEAD;

// The nth in flight is allowed an nth of a share, so a thousand take about seven shares between them.
const RESULT = { share: 1_000_000, least: 8000, leastWhenFull: 2000 };
const RECORD = { share: 128_000, least: 1600 };
/** Results' allowances shrink over this many bytes before the history is full. */
const TAPER = 16_000_000;
/** Bytes in blob workflows at which the run restarts. The server suggests a restart at the same size of history. */
const BLOB_BYTES_BEFORE_RESTART = 4_000_000;

export const HISTORY_IS_FULL: Problem = standardProblem(
  'configuration',
  "the run's history is near Temporal's limit: split its parallel work, or in TypeScript call continueAsNew",
  { status: 507, retryable: false },
);

export function thisExecution(): BlobOwner {
  const { workflowId, runId, taskQueue } = workflowInfo();
  return { workflowId, runId, taskQueue };
}

function reaches(limit: Size, ...more: Size[]): boolean {
  let { historyLength: events, historySize: bytes } = workflowInfo();
  for (const size of more) [events, bytes] = [events + size.events, bytes + size.bytes];
  return events >= limit.events || bytes >= limit.bytes;
}

/** Adds `size` to `total`, and returns a function that subtracts it again, once. */
function count(total: Size, size: Size): () => void {
  let isCounted = true;
  total.events += size.events;
  total.bytes += size.bytes;
  return () => {
    if (!isCounted) return;
    isCounted = false;
    total.events -= size.events;
    total.bytes -= size.bytes;
  };
}

/** What an execution's history holds, and what its steps and children may still add. */
export class Budget {
  private readonly inBlobs: Size = { events: 0, bytes: 0 };
  private readonly inFlight: Size = { events: 0, bytes: 0 };
  private readonly waitingUndos: Size = { events: 0, bytes: 0 };
  private readonly pending = { activity: 0, child: 0 };

  get wantsRestart(): boolean {
    return this.inBlobs.bytes >= BLOB_BYTES_BEFORE_RESTART;
  }

  isCritical(): boolean {
    return reaches(CRITICAL, this.inFlight, this.waitingUndos) && isBudgeted();
  }

  /** Whether a step or a child must fail without starting. */
  refuses(work: Work, isUndo: boolean | undefined): boolean {
    if (isUndo) return reaches(LAST, this.inFlight) && isBudgeted();
    // Steps were refused at this size before there was a budget.
    if (reaches(FULL, this.inBlobs)) return work === 'activity' || isBudgeted();
    return reaches(FULL_IN_FLIGHT, this.inFlight) && isBudgeted();
  }

  /** For a step or a child that is about to start. Call `release` when it has closed. */
  reserve(work: Work): { allowance: Allowance; release: () => void } {
    const rank = ++this.pending[work];
    const taper = Math.min(1, (FULL.bytes - workflowInfo().historySize) / TAPER);
    const share = Math.max(RESULT.share / rank, RESULT.least) * taper;
    const result = rank === 1 ? WIRE_LIMIT : Math.floor(Math.max(share, RESULT.leastWhenFull));
    const record = Math.floor(Math.max(RECORD.share / rank, RECORD.least));
    const { events, bytes } = OVERHEAD[work];
    const uncount = count(this.inFlight, { events, bytes: bytes + result });
    return { allowance: { result, record }, release: () => (uncount(), void this.pending[work]--) };
  }

  /** An undo's step is hardly ever refused, so it counts while it waits to start. Returns a function that ends the count. */
  expectUndo(bytes: number): () => void {
    return count(this.waitingUndos, { events: OVERHEAD.activity.events, bytes });
  }

  /** For a result that has overflowed into blob workflows. */
  addBlobBytes(bytes = 0): void {
    this.inBlobs.bytes += bytes;
  }
}

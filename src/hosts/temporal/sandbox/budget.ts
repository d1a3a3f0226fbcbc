import { patched, workflowInfo } from '@temporalio/workflow';
import { type Problem, standardProblem } from '../../../core/problem.ts';
import type { Allowance, BlobOwner } from '../wire/overflow.ts';
import { WIRE_LIMIT } from '../wire/payloads.ts';

// The server terminates a workflow, with nothing undone, at 51,200 events, 50 MiB of history or 8 MiB of mutable state.

/** Histories from before the budget went on where it would have stopped them. Ask only when the answer matters. */
export const isBudgeted = (): boolean => patched('unwind.budget');

interface Size {
  events: number;
  bytes: number;
}

/** No more work starts once this much is recorded... */
const FULL: Size = { events: 36_000, bytes: 36_000_000 };
/** ...or would be, when what is in flight has ended. */
const FULL_IN_FLIGHT: Size = { events: 42_000, bytes: 42_000_000 };
/** The run is failed wherever it is, since only its last undoing can always restart. */
const CRITICAL: Size = { events: 46_000, bytes: 46_000_000 };
/** Even an undo's step is refused, which leaves that undo to an operator and spares those after it. */
const LAST: Size = { events: 50_000, bytes: 50_000_000 };

/** What one may still add beside its result, if it is cancelled and each of its events brings a workflow task. */
const OVERHEAD = { activity: { events: 8, bytes: 3000 }, child: { events: 12, bytes: 3000 } } satisfies object;

export type Work = keyof typeof OVERHEAD;

// The nth in flight is allowed an nth of a share, so a thousand take about seven shares between them.
const RESULT = { share: 1_000_000, least: 8000, leastWhenFull: 2000 };
const RECORD = { share: 128_000, least: 1600 };
/** Results' allowances shrink over this many bytes before the history is full. */
const TAPER = 16_000_000;
/** As the server suggests for a history's own size. */
const KEPT_BEFORE_RESTART = 4_000_000;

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

/** Adds `size` to `total`, and returns the way to take it off again. That does nothing a second time. */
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
  private readonly kept: Size = { events: 0, bytes: 0 };
  private readonly inFlight: Size = { events: 0, bytes: 0 };
  private readonly undosInLine: Size = { events: 0, bytes: 0 };
  private readonly pending = { activity: 0, child: 0 };

  get wantsRestart(): boolean {
    return this.kept.bytes >= KEPT_BEFORE_RESTART;
  }

  get isCritical(): boolean {
    return reaches(CRITICAL, this.inFlight, this.undosInLine) && isBudgeted();
  }

  /** Whether a step or a child must fail without starting. */
  refuses(work: Work, isUndo: boolean | undefined): boolean {
    if (isUndo) return reaches(LAST, this.inFlight) && isBudgeted();
    // Steps were refused at this size before there was a budget.
    if (reaches(FULL, this.kept)) return work === 'activity' || isBudgeted();
    return reaches(FULL_IN_FLIGHT, this.inFlight) && isBudgeted();
  }

  /** For a step or a child that is about to start. Call `release` when it has closed. */
  reserve(work: Work): { allowance: Allowance; release: () => void } {
    const rank = ++this.pending[work];
    const ease = Math.min(1, (FULL.bytes - workflowInfo().historySize) / TAPER);
    const share = Math.max(RESULT.share / rank, RESULT.least) * ease;
    const result = rank === 1 ? WIRE_LIMIT : Math.floor(Math.max(share, RESULT.leastWhenFull));
    const record = Math.floor(Math.max(RECORD.share / rank, RECORD.least));
    const { events, bytes } = OVERHEAD[work];
    const discount = count(this.inFlight, { events, bytes: bytes + result });
    return { allowance: { result, record }, release: () => (discount(), void this.pending[work]--) };
  }

  /** An undo's step cannot be refused as others are, so it counts from when it joins the line. Returns the way to leave. */
  expectUndo(bytes: number): () => void {
    return count(this.undosInLine, { events: OVERHEAD.activity.events, bytes });
  }

  addKept(bytes = 0): void {
    this.kept.bytes += bytes;
  }
}

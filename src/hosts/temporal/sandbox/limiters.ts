import { type CancellationScope, workflowInfo } from '@temporalio/workflow';
import type { StepRequest } from '../../../core/host.ts';
import { sizeOf, WIRE_LIMIT } from '../wire/payloads.ts';
import type { ActivityPlan } from './activity-plan.ts';
import { type Budget, isBudgeted } from './budget.ts';
import { startTimer } from './timers.ts';

// These keep a wide fork within Temporal's limits, by starting its activities and children only as there is room.

/** The server refuses a workflow more than 2,000 pending activities, or as many children. */
const MOST_IN_FLIGHT = 1000;
/** The server terminates a workflow whose commands in one task pass 4 MiB, with up to 2 MiB of events that came meanwhile. */
const MOST_BYTES_IN_A_TASK = 1_500_000;
const MOST_BYTES_BEFORE_BUDGET = 2_500_000;
/** The size that the history may reach with the expected results of remote activities. */
const MOST_BYTES_WITH_REMOTE_RESULTS = 36_000_000;
/** A remote activity's later results may be this many times its largest so far. */
const REMOTE_MARGIN = 2;

const overfillsTask = (bytes: number) =>
  bytes > MOST_BYTES_BEFORE_BUDGET || (bytes > MOST_BYTES_IN_A_TASK && isBudgeted());

/** Starts the work, which calls `release` when it has closed. */
type Start = (release: () => void) => void;

interface Candidate {
  /** Two candidates with the same id are never in flight together. */
  id: string;
  bytes: number;
  start: Start;
}

/** Limits how many activities, or children, are in flight, and how many bytes of commands a workflow task has. */
export class StartLimiter {
  private readonly waiting = new Set<Candidate>();
  private readonly inFlight = new Set<string>();
  private awaitsNextTask = false;

  constructor(
    private readonly shield: CancellationScope,
    /** The bytes of commands in the current workflow task. The limiters of activities and of children share it. */
    private readonly spent: { task: number; bytes: number },
  ) {}

  /** Returns a function that takes the candidate out of the wait queue. */
  add(candidate: Candidate): () => void {
    this.waiting.add(candidate);
    this.advance();
    return () => void this.waiting.delete(candidate);
  }

  private advance(): void {
    const { spent } = this;
    const task = workflowInfo().historyLength;
    if (spent.task !== task) Object.assign(spent, { task, bytes: 0 });
    for (const candidate of this.waiting) {
      const { id, bytes } = candidate;
      if (this.inFlight.size >= MOST_IN_FLIGHT) return;
      if (spent.bytes > 0 && overfillsTask(spent.bytes + bytes)) return this.advanceInNextTask();
      if (this.inFlight.has(id)) continue;
      this.waiting.delete(candidate);
      this.inFlight.add(id);
      spent.bytes += bytes;
      candidate.start(() => {
        this.inFlight.delete(id);
        this.advance();
      });
    }
  }

  private advanceInNextTask(): void {
    if (this.awaitsNextTask) return;
    this.awaitsNextTask = true;
    startTimer(this.shield, 1, () => {
      this.awaitsNextTask = false;
      this.advance();
    });
  }
}

/**
 * Another team's worker cannot be told to store a large result elsewhere. So only as many remote activities are in flight
 * as the history has room for the results of. Until a step has given a result, each is expected to fill a payload.
 */
class RemoteLimiter {
  private readonly waiting = new Set<{ step: string; admit(): void }>();
  private readonly steps = new Map<string, { inFlight: number; largest?: number }>();

  /** Returns a function that leaves the wait queue or, after `admit`, gives the room back. */
  add(step: string, admit: () => void): () => void {
    const waiter = { step, admit };
    let hasLeft = false;
    if (!this.steps.has(step)) this.steps.set(step, { inFlight: 0 });
    this.waiting.add(waiter);
    this.advance();
    return () => {
      if (hasLeft) return;
      hasLeft = true;
      if (!this.waiting.delete(waiter)) this.steps.get(step)!.inFlight--;
      this.advance();
    };
  }

  noteResult(step: string, result: unknown): void {
    const known = this.steps.get(step)!;
    known.largest = Math.max(known.largest ?? 0, sizeOf(result ?? null));
  }

  private advance(): void {
    for (const waiter of this.waiting) {
      if (!this.hasRoom() && isBudgeted()) return;
      this.waiting.delete(waiter);
      this.steps.get(waiter.step)!.inFlight++;
      waiter.admit();
    }
  }

  private hasRoom(): boolean {
    let expected = 0;
    for (const { inFlight, largest = WIRE_LIMIT } of this.steps.values())
      expected += inFlight * Math.min(largest * REMOTE_MARGIN, WIRE_LIMIT);
    return expected === 0 || workflowInfo().historySize + expected < MOST_BYTES_WITH_REMOTE_RESULTS;
  }
}

/** Takes a step's activity through both limiters. */
export class ActivityLimiter {
  private readonly remotes = new RemoteLimiter();

  constructor(
    private readonly starts: StartLimiter,
    private readonly budget: Pick<Budget, 'expectUndo'>,
  ) {}

  /** Returns a function that stops the wait. It does nothing once `start` has been called. */
  add(request: StepRequest, plan: ActivityPlan, bytes: number, start: Start): () => void {
    const uncount = request.undoing ? this.budget.expectUndo(bytes) : undefined;
    let hasStarted = false;
    let leaveStarts: (() => void) | undefined;
    const joinStarts = () => {
      leaveStarts = this.starts.add({
        id: plan.options.activityId,
        bytes,
        start(release) {
          hasStarted = true;
          uncount?.();
          start(() => (release(), leaveRemotes?.()));
        },
      });
    };
    const leaveRemotes = plan.isRemote ? this.remotes.add(request.step, joinStarts) : void joinStarts();
    return () => {
      if (hasStarted) return;
      uncount?.();
      leaveStarts?.();
      leaveRemotes?.();
    };
  }

  noteRemoteResult(step: string, result: unknown): void {
    this.remotes.noteResult(step, result);
  }
}

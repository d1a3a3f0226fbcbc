import type { Attempts } from '../../core/attempts.ts';
import type { ChildRequest, Lookup, StepOutcome, StepRequest } from '../../core/host.ts';
import type { Json } from '../../core/json.ts';
import type { Scope } from '../../core/scope.ts';
import type { Ending } from '../../core/state.ts';
import type { AttemptRecord, AttemptStart, Request } from '../journal/entries.ts';
import { countAttempt } from '../shared/attempt-entries.ts';

type EntryOf<Kind> = Extract<Request, { t: Kind }>;

export interface StepOperation {
  kind: 'step';
  entry: EntryOf<'step'>;
  request: StepRequest;
  scope: Scope;
  attempts: Attempts;
  /** The attempt that has started and not ended. */
  open?: AttemptStart;
  retryAt?: number;
  /** When the step joined its dependency's wait queue, for as long as it waits there. */
  queuedAt?: number;
  resolve(outcome: StepOutcome): void;
}

/** A request of the workflow's that awaits its result. `entry` is how the journal records the request. */
export type Operation =
  | StepOperation
  | { kind: 'timer'; entry: EntryOf<'timer'>; resolve(fired: boolean): void }
  | { kind: 'child'; entry: EntryOf<'child'>; request: ChildRequest; scope: Scope; resolve(ending: Ending): void }
  | { kind: 'question'; entry: EntryOf<'question'>; lookup: Lookup; resolve(answer: Json): void };

export function stepEntry(request: StepRequest, isTypeScript = false): EntryOf<'step'> {
  const { id, task, step, input, keySeed, undoing, committing } = request;
  const { keyWindow, tenant } = request.policy;
  const plan = request.undo ?? (isTypeScript && !undoing ? null : undefined);
  return { t: 'step', id, task, step, input, keySeed, undo: undoing, plan, committing, keyWindow, tenant };
}

export function childEntry(request: ChildRequest): EntryOf<'child'> {
  const { id, task, workflow, runId, isNamed, detached, committing } = request;
  return { t: 'child', id, task, workflow, runId, isNamed, detached, committing };
}

/** Updates a step's attempts from a journal entry, whether the entry is new or replayed. */
export function applyAttempt(operation: StepOperation, entry: AttemptRecord): void {
  operation.queuedAt = entry.t === 'queued' ? entry.at : undefined;
  if (entry.t === 'queued') return;
  countAttempt(operation.attempts, entry, operation.open);
  operation.open = entry.t === 'attempt' ? entry : undefined;
  operation.retryAt = entry.t === 'attempt' ? undefined : entry.retryAt;
}

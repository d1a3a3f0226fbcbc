import type { Json, JsonObject } from './json.ts';
import type { KeyChange } from './key-users.ts';
import type { Note } from './notes.ts';
import type { Reconciler, StepPolicy } from './policy.ts';
import { cancellation, type Problem } from './problem.ts';
import type { Scope } from './scope.ts';
import type { RecordedUndo } from './sent.ts';
import type { Ending, RunInfo, RunState, Undo, UndoPlan } from './state.ts';

/** How much of its retry policy and its total timeout a step has used. */
export interface SpentRetries {
  scheduledAt: number;
  firstStartedAt?: number;
  failures: number;
}

/** What became of the earlier calls under a step's key. */
export interface KeyUse {
  /** When the key was first sent, by this run or another. Once the provider has forgotten it, the step is `stuck`. */
  sentAt?: number;
  /** When the provider first turned the key away. It only matters once the key may have had an effect. */
  turnedAwayAt?: number;
  /** The `unknownSince` of an earlier call whose outcome is still unknown. */
  unknownSince?: number;
}

export interface StepRequest extends KeyUse {
  /** The step's position. No two operations in flight share an id. */
  id: string;
  /** The task's pointer, or the step's name in a TypeScript workflow. */
  task: string;
  /** A registered step, or a built-in call. */
  step: string;
  input: Json;
  keySeed: string;
  /** Overrides the policy on the step's definition. */
  policy: StepPolicy;
  /** Retry without limit if neither the call nor the step's definition has a `retry`. */
  patient?: boolean;
  undoing?: boolean;
  /** The call is a point of no return, or is inside one. */
  committing?: boolean;
  /** The name of the undo step, which must be deployed too. */
  undoStep?: string;
  /** The call has an undo that is a list of tasks. */
  hasUndoTasks?: boolean;
  /** The undo of a TypeScript call, so that the history records it. */
  undo?: UndoPlan;
  /** The `settle` of the call's undo, or else of the nearest undo around it that has one. */
  settle?: number;
  /** The call relies on its key, even if the step never reads it. */
  reliesOnKey?: boolean;
  /** The run may send this key again without an operator, so the outcome must include `keptUntil`. */
  mayRepeat?: boolean;
  /** The step goes on with its retries, since its reconciler has found that those under its last key had no effect. */
  spent?: SpentRetries;
  /** Settings of a built-in call that are not part of its input. */
  settings?: JsonObject;
  /** The secrets that the workflow declares, and the tag that references to them in `input` are signed with. */
  secrets?: { names: string[]; tag: string };
  /** The names that earlier steps of the run passed to `step.secret`. */
  secretsRead?: string[];
}

export interface StepFailure {
  /** The names that the step's attempts passed to `step.secret`. */
  secretsRead?: string[];
  /** `stuck`: it is not safe to try again, and a person must decide. */
  status: 'failed' | 'cancelled' | 'stuck';
  error: Problem;
  /** Set when an attempt may have had its effect: the time from which the key's window counts. */
  unknownSince?: number;
  /** When the provider first turned the key away. */
  turnedAwayAt?: number;
  /** An attempt ignored its signal beyond the grace period, and may still be running. */
  abandoned?: boolean;
  /** An attempt succeeded after it had timed out. The step has failed, but its effect happened. */
  late?: { output: Json };
  /** The last attempt was stopped in flight, and may have had its effect. */
  interrupted?: boolean;
  /** No attempt had any effect, and the provider would repeat its refusal to the same key. */
  refused?: boolean;
  /** The idempotency window that applied, which the step's definition may have set. */
  keyWindow?: number;
  /** Set if the step is in doubt, and its call or its definition names a reconciler. */
  reconciler?: Reconciler;
  /** Set with `reconciler` if only the key's window stopped the retries. */
  spent?: SpentRetries;
}

export interface StepSuccess {
  status: 'succeeded';
  output: Json;
  /** When the provider forgets the key, if the step relies on it. It is 0 if an operator supplied the output. */
  keptUntil?: number;
  /** The names that the step's attempts passed to `step.secret`. */
  secretsRead?: string[];
  /** When the key was first sent. */
  sentAt?: number;
  /** An operator resolved the step, and the attempt in flight succeeded all the same. */
  overtookResolve?: boolean;
  /** The step is an undo that an operator did by hand, and the attempt in flight may have done it too. */
  mayBeDoubled?: boolean;
}

export type StepOutcome = StepSuccess | StepFailure;

export interface ChildRequest {
  id: string;
  task: string;
  workflow: string;
  runId: string;
  /** The workflow chose `runId`, so another caller's run may have it. See `claimOn`. */
  isNamed?: boolean;
  input: Json;
  /** For the child's `RunInfo`. */
  keys: Pick<RunInfo, 'nonce' | 'epochs' | 'answers' | 'undoable' | 'ancestors' | 'wanted'>;
  /** The child gets no parent, and the result is `DETACHED_ENDING` as soon as it has started. */
  detached?: boolean;
  /** The call is a point of no return, or is inside one. */
  committing?: boolean;
  /**
   * The child was started before a forced cancel replaced the execution. The host cancels and awaits it, and never
   * starts it.
   */
  isInherited?: boolean;
}

export const DETACHED_ENDING: Ending = { status: 'completed', output: null, detached: true };

export const NEVER_STARTED_ENDING: Ending = { status: 'cancelled', error: cancellation('the child run never began') };

/** A recorded look-up of data that the host stores and the run's state does not. */
export type Lookup =
  | { kind: 'segment'; reference: Json }
  /** Applies the change to a business key's record, and gives a `KeyReply`. */
  | { kind: 'key'; change: KeyChange }
  | { kind: 'definition'; hash: string }
  /** Gives null, once a forced cancel would find that the final part at `position` has completed. */
  | { kind: 'final'; position: string }
  /** Replays the run to before its end, and gives the result of `undoAfterDoubt` in that replay. */
  | { kind: 'undo'; keySeed: string; output: Json };

/**
 * Makes a run durable. Every result is recorded before its promise resolves. Results reach the run one at a time, and
 * in the same order on replay. Messages reach it in the same way, through `deliver`.
 */
export interface Host {
  /** The time of the completion or message being handled. */
  now(): number;
  /**
   * Makes attempts until one succeeds or the policy gives up. On cancellation it waits for the attempt in flight. On
   * replay, it overwrites `request` with the recorded values before it resolves (see `restoreSent`).
   */
  step(request: StepRequest, scope: Scope): Promise<StepOutcome>;
  /**
   * Called after each successful TypeScript call, with the undo input that its `with` computed, if any. On replay the
   * host passes the recorded undo to `restore` before that undo can run.
   */
  recordUndo(id: string, undo: RecordedUndo | undefined, restore: (recorded: RecordedUndo) => void): void;
  /**
   * Resolves with false if cancelled. After a restart, a timer with the same id keeps its deadline. One that
   * `isForDate` keeps it after a redrive too.
   */
  sleep(id: string, milliseconds: number, scope: Scope, isForDate?: boolean): Promise<boolean>;
  /** Runs another workflow to its end, passing cancellation on. */
  child(request: ChildRequest, scope: Scope): Promise<Ending>;
  lookUp(id: string, lookup: Lookup): Promise<Json>;
  /** Resolves once the condition is true. It is tested only when the run has nothing left to compute. */
  until(condition: () => boolean): Promise<void>;
  /** Whether the code change of this name applies: it does unless history passed this point without it. */
  changed(name: string): boolean;
  /** On replay, the key of the lock that the run asked for at its start. It is empty if the host has not kept it. */
  recordedLock(): string | undefined;
  /** Adds to the run's history. */
  note(note: Note): void;
  /** Whether history is long enough to be worth a restart. */
  shouldRestart(): boolean;
  /**
   * Stores undos outside the state, as part of the restart that follows. Returns the reference for a `segment` look-up.
   */
  storeSegment(undos: Undo[]): Json;
  /** Drops this execution, and begins another from `state`. */
  restart(state: RunState): Promise<never>;
  /** Drops this execution and what it did since the last completion, and blocks the run until the code is corrected. */
  bug(error: unknown): Promise<never>;
  /** Called when the run ends, and again after each repair that follows. */
  close(ending: Ending, state: RunState): void;
}

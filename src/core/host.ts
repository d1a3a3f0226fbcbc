import type { Json, JsonObject } from './json.ts';
import type { KeyChange } from './key-users.ts';
import type { Note } from './notes.ts';
import type { StepPolicy } from './policy.ts';
import { cancellation, type Problem } from './problem.ts';
import type { Scope } from './scope.ts';
import type { RecordedUndo } from './sent.ts';
import type { Ending, RunInfo, RunState, Undo, UndoPlan } from './state.ts';

export interface StepRequest {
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
  /** Where neither policy has a `retry`, retry without limit. */
  patient?: boolean;
  undoing?: boolean;
  /** It is, or is inside, a point of no return. */
  committing?: boolean;
  /** The step that would undo it, which must be deployed too. */
  undoStep?: string;
  /** The undo of a call from TypeScript, for the record. */
  undo?: UndoPlan;
  /** The call relies on its key, even if the step never reads it. */
  reliesOnKey?: boolean;
  /** The run may send this key again without an operator, and so needs to be told `keptUntil`. */
  mayRepeat?: boolean;
  /** When the key was first sent, by this run or another. Once the provider has forgotten it, the step is `stuck`. */
  sentAt?: number;
  /** When an earlier entry of this step, under the same key, first had an unknown outcome. */
  unknownSince?: number;
  /** For a built-in call. */
  settings?: JsonObject;
  /** The secrets that the workflow declares, and the tag that references to them in `input` are signed with. */
  secrets?: { names: string[]; tag: string };
  /** The names that earlier steps of the run gave to `step.secret`. */
  secretsRead?: string[];
}

export interface StepFailure {
  /** The names that its attempts gave to `step.secret`. */
  secretsRead?: string[];
  /** `stuck`: it is not safe to try again, and a person must decide. */
  status: 'failed' | 'cancelled' | 'stuck';
  error: Problem;
  /** Set when an attempt may have had its effect: the time at which the first such attempt started. */
  unknownSince?: number;
  /** An attempt ignored its signal beyond the grace period, and may still be running. */
  abandoned?: boolean;
  /** An attempt succeeded after it had timed out. The step has failed, but its effect is there. */
  late?: { output: Json };
  /** The last attempt was stopped in flight, and may have had its effect. */
  interrupted?: boolean;
  /** No attempt had any effect, and the provider would repeat its refusal to the same key. */
  refused?: boolean;
  /** The window that the attempts were made under, which the step's definition may have set. */
  keyWindow?: number;
}

export interface StepSuccess {
  status: 'succeeded';
  output: Json;
  /** Set if the step relies on its key, which the provider knows only until then: 0 where an operator stood in for it. */
  keptUntil?: number;
  /** The names that its attempts gave to `step.secret`. */
  secretsRead?: string[];
  /** When the key was first sent. */
  sentAt?: number;
  /** An operator resolved the step, and the attempt in flight succeeded all the same. */
  overtookResolve?: boolean;
  /** It is an undo that an operator has done by hand, and that the attempt in flight may have done too. */
  mayBeDoubled?: boolean;
}

export type StepOutcome = StepSuccess | StepFailure;

export interface ChildRequest {
  id: string;
  task: string;
  workflow: string;
  runId: string;
  input: Json;
  /** For the child's `RunInfo`. */
  keys: Pick<RunInfo, 'nonce' | 'epochs' | 'answers' | 'undoable' | 'wanted'>;
  /** The child has no parent, and the answer is `LEFT_TO_ITSELF` as soon as it has started. */
  detached?: boolean;
  /** It is, or is inside, a point of no return. */
  committing?: boolean;
  /** An execution that a forced cancel replaced has asked for it. It is only cancelled and awaited, never started. */
  isInherited?: boolean;
}

export const LEFT_TO_ITSELF: Ending = { status: 'completed', output: null, detached: true };

export const NEVER_STARTED_ENDING: Ending = { status: 'cancelled', error: cancellation('the child run never began') };

/** Something that the host remembers and the run does not. */
export type Question =
  | { kind: 'segment'; reference: Json }
  /** Makes the change, and answers with a `KeyReply`. */
  | { kind: 'key'; change: KeyChange }
  | { kind: 'definition'; hash: string }
  /** Replays the run as it was before it ended, and answers as `Run.undoAfterDoubt` does there. */
  | { kind: 'undo'; keySeed: string; output: Json };

/**
 * What makes a run durable. Whatever a promise here resolves with is recorded first, and reaches the run one
 * completion at a time, in the same order on replay. Messages reach it the same way, through `Run.deliver`.
 */
export interface Host {
  /** The time of the completion or message being handled. */
  now(): number;
  /**
   * Makes attempts until one succeeds or the policy gives up. On cancellation it waits for the attempt in flight. If the
   * history has the step, `request` holds what was recorded by the time that this resolves (see `restoreSent`).
   */
  step(request: StepRequest, scope: Scope): Promise<StepOutcome>;
  /**
   * Follows each success of a call from TypeScript, with what the `with` of its undo gave, if it has one. If the history
   * has an earlier result of that, `restore` is given it before the result can matter.
   */
  recordUndo(id: string, undo: RecordedUndo | undefined, restore: (recorded: RecordedUndo) => void): void;
  /** Resolves with false if cancelled. After a restart, a timer with the same id keeps its deadline. */
  sleep(id: string, milliseconds: number, scope: Scope): Promise<boolean>;
  /** Runs another workflow to its end, passing cancellation on. */
  child(request: ChildRequest, scope: Scope): Promise<Ending>;
  ask(id: string, question: Question): Promise<Json>;
  /** Resolves once `holds` does. It is tested whenever the run has nothing left to compute, and never sooner. */
  until(holds: () => boolean): Promise<void>;
  /** Whether the code change of this name applies: it does unless history passed this point without it. */
  changed(name: string): boolean;
  /** Adds to the run's history. */
  note(note: Note): void;
  /** Whether history is long enough to be worth a restart. */
  shouldRestart(): boolean;
  /** Stores undos outside the state, as part of the restart that follows, and returns a reference to ask for. */
  keep(undos: Undo[]): Json;
  /** Drops this execution, and begins another from `state`. */
  restart(state: RunState): Promise<never>;
  /** Drops this execution and what it did since the last completion, and blocks the run until the code is corrected. */
  bug(error: unknown): Promise<never>;
  /** Called when the run ends, and again after each repair that follows. */
  close(ending: Ending, state: RunState): void;
}

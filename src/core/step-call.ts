import type { Answer } from './answers.ts';
import type { StepRequest } from './host.ts';
import type { Json } from './json.ts';
import type { Key } from './keys.ts';
import type { Place } from './place.ts';
import type { StepUndo, Undo, UndoPlan, UnknownOutcome } from './state.ts';

export interface StepCall extends Pick<
  StepRequest,
  'task' | 'step' | 'policy' | 'patient' | 'settings' | 'secrets' | 'reliesOnKey' | 'spent'
> {
  input: unknown;
  /** The call is from a TypeScript workflow. Its input is already a checked copy, and it gets a copy of the output. */
  isFromCode?: boolean;
  /** Defaults to the key of the step's position. */
  key?: Key;
  /** The key may be another call's, so an operator must say whether to send it. */
  isKeyInDoubt?: boolean;
  /** The call was made under another key before, which an `after: attempt` undo of it still has. */
  hasNewKey?: boolean;
  undo?: UndoPlan;
  /** Computes the undo, if the workflow's code supplies its input. */
  undoFor?: (input: Json, output: Json, key: Key) => StepUndo;
  /** Runs a reconciler that is a function of the workflow file. */
  askFunction?: (place: Place, name: string, question: Json) => Promise<Json>;
}

/** A call whose step has not ended yet. */
export interface PendingCall {
  call: StepCall;
  request: StepRequest;
  key: Key;
  undo: Undo | undefined;
  /** The open incident of an earlier call under the same key. */
  earlier: UnknownOutcome | undefined;
  answer: Answer | undefined;
}

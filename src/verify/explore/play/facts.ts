import type { StepOutcome, StepRequest } from '../../../core/host.ts';
import type { Json } from '../../../core/json.ts';
import type { Note } from '../../../core/notes.ts';
import type { Problem } from '../../../core/problem.ts';
import type { Ending, RunEvent, Undo } from '../../../core/state.ts';
import type { AttemptResult } from '../../../steps/attempt.ts';

type ProviderFault = 'delayed' | 'kept' | 'void' | 'forgets';

/** What goes wrong with an attempt. */
export interface Fault {
  kind: 'refused' | 'down' | 'lost' | 'silent' | 'late' | 'hangs' | 'crash' | 'stops' | 'fails' | ProviderFault;
  error: Problem;
  /** The service has made the effect all the same. */
  reaches?: boolean;
  /** The step cannot tell whether it had its effect. By default that is so if it `reaches`. */
  isUnknown?: boolean;
  /**
   * Further attempts with this input meet the fault too: for ever, or until any reasonable limit on retries is used up.
   * With `key`, those under this key do.
   */
  lasts?: 'always' | 'long' | 'key';
  /** The provider's delay or its key window, in milliseconds. */
  period?: number;
  /** What those further attempts meet, if that is another fault. */
  followedBy?: Fault;
  /** The user has declared that the step can fail like this. */
  isDeclared?: boolean;
}

/** What the service behind a step did. */
export interface Served {
  output?: Json;
  /** What a fake or a real step threw. */
  error?: Problem;
  unknown?: boolean;
  /** The whole result of a fake or a real step. */
  result?: AttemptResult;
  by: 'code' | 'sample' | 'other-sample';
  isRead?: boolean;
  /** The output is not made up. */
  isOwn?: boolean;
  /** Set if the step had succeeded under this key before: whether the repeat changed the fakes' state, or failed. */
  repeat?: 'same' | 'changed' | 'failed';
  /** Whether a fake changed the fakes' state, if that was compared. */
  changesState?: boolean;
  /** The provider's key window, if that had passed since the step's effect. */
  forgottenAfter?: number;
  /** Set if a read did not see the effects of the last `lag` milliseconds. */
  staleBy?: { lag: number; isAssumed: boolean };
  /** For a reconciler's call, whether the step in doubt had in truth had its effect. */
  hadHappened?: boolean;
}

export type Facts =
  /** `site` is where TypeScript code made the call. */
  | { kind: 'note'; note: Note; inUndo: boolean; undo?: Undo; site?: string }
  | {
      kind: 'attempt';
      request: StepRequest;
      fault?: Fault;
      /** Absent if the request never reached the service. */
      served?: Served;
      isEffect: boolean;
      toldToStop: boolean;
      /** A timer of the workflow is due before the attempt would end. */
      outlastsTimer: boolean;
    }
  | { kind: 'outcome'; request: StepRequest; outcome: StepOutcome; attempts: number; isEffect: boolean }
  /** `interrupts` names the steps and listeners that were waiting when it fired. */
  | { kind: 'timer'; id: string; duration: number; interrupts: string[] }
  /** `isUnknown`: it is not among the workflows given. */
  | { kind: 'child-ended'; workflow: string; ending: Ending; isUnknown?: boolean }
  | { kind: 'lock'; key: string; status: 'waiting' | 'granted' | 'deadlock' }
  | { kind: 'slow'; task: string }
  | { kind: 'cancel' }
  | { kind: 'event'; event: RunEvent; isOther: boolean }
  /** `unwanted`: the listener took none of the events that there were to give. */
  | { kind: 'silence'; task: string; unwanted?: boolean };

import { digestOf } from './answers.ts';
import { type ChildRequest, DETACHED_ENDING, NEVER_STARTED_ENDING } from './host.ts';
import { canonical, type Json, sameJson } from './json.ts';
import { standardProblem } from './problem.ts';
import type { Ending, RunInfo } from './state.ts';

// Starting an id again is harmless if it asks for the same run, and an error if not. A child with a chosen id follows
// the same rule.

export const RUN_ID_RULE = "a run's id is text of 1 to 255 characters, with no control characters";

export const isRunId = (id: unknown): id is string => typeof id === 'string' && /^[^\p{Cc}\p{Cs}]{1,255}$/u.test(id);

type Start = Pick<RunInfo, 'workflow' | 'input' | 'given'>;

export const digestOfInput = (input: Json): string => digestOf(canonical(input));

/** Whether two starts ask for the same input: after the workflow's schema, or else as their callers gave it. */
const isSameInput = (one: Start, other: Start): boolean =>
  sameJson(one.input, other.input) ||
  (one.given ?? digestOfInput(one.input)) === (other.given ?? digestOfInput(other.input));

/** Why the run that has this id is not the one that is wanted. Undefined if it is. */
export function conflictOver(id: string, known: Start, wanted: Start): string | undefined {
  if (known.workflow === wanted.workflow && isSameInput(known, wanted)) return undefined;
  const differs = known.workflow === wanted.workflow ? 'with another input' : `of the workflow ${known.workflow}`;
  return `the run ${JSON.stringify(id)} already exists, ${differs}: choose another id`;
}

/** The ending of a run for a call that did not start it. Its undos and keys belong to the run that did. */
export const asForeign = (ending: Ending): Ending =>
  ending.status === 'completed'
    ? { status: ending.status, output: ending.output, detached: ending.detached, isForeign: true }
    : { status: ending.status, error: ending.error, isForeign: true };

/** A cancel ends the wait for another caller's run, and leaves that run alone. */
export const STOPPED_WAITING = asForeign(NEVER_STARTED_ENDING);

/** The result of a call whose child cannot have its id. */
export const idRefused = (detail: string): Ending =>
  asForeign({ status: 'faulted', error: standardProblem('validation', detail, { status: 409, retryable: false }) });

/** `own`: this very call started the run. `foreign`: the call awaits the run and no more. An ending is the call's result. */
export type Claim = 'own' | 'foreign' | Ending;

export type ClaimRequest = Pick<ChildRequest, 'id' | 'workflow' | 'runId' | 'input' | 'detached' | 'isInherited'> & {
  keys: Pick<RunInfo, 'nonce'>;
};

/** What becomes of a child of the run `parentId` when the run `known` already has its chosen id. */
export function claimOn(
  known: Start & Partial<Pick<RunInfo, 'nonce' | 'parent'>>,
  parentId: string,
  request: ClaimRequest,
): Claim {
  const isParent = known.parent?.id === parentId && known.parent.operation === request.id;
  // The request of an inherited child was rebuilt from a history, and has neither its nonce nor its input.
  if (request.isInherited) return isParent ? 'own' : STOPPED_WAITING;
  if (known.nonce === request.keys.nonce && (isParent || request.detached)) return 'own';
  const conflict = conflictOver(request.runId, known, request);
  if (conflict) return idRefused(conflict);
  return request.detached ? asForeign(DETACHED_ENDING) : 'foreign';
}

import { answerFor, rememberAnswer } from './answers.ts';
import { Cancelled, Failure } from './failure.ts';
import type { StepFailure, StepOutcome, StepRequest } from './host.ts';
import { copyJson, type Json } from './json.ts';
import type { Key } from './keys.ts';
import { toPayload } from './payload.ts';
import type { Place } from './place.ts';
import { standardProblem } from './problem.ts';
import { recordable } from './recordable.ts';
import type { Run } from './run.ts';
import type { UndoPlan, UndoWork, UnknownOutcome } from './state.ts';

export interface StepCall extends Pick<StepRequest, 'task' | 'step' | 'policy' | 'patient' | 'settings' | 'secrets'> {
  input: unknown;
  /** From a workflow's code. Its input is already a checked copy, and it gets a copy of the output. */
  isFromCode?: boolean;
  /** Defaults to the key of the step's position. */
  key?: Key;
  /** The key may be another call's, so an operator must say whether to send it. */
  isKeyInDoubt?: boolean;
  undo?: UndoPlan;
  /** For an undo whose arguments the workflow's code works out from the output. */
  undoFor?: (output: Json) => UndoWork;
}

const KEY_IN_DOUBT =
  'this is one of several parallel calls that were made before the redrive, and its input has changed, so its key may be that of another: ask the provider';

/**
 * Runs a step, and registers its undo. A step that succeeds after it was told to stop returns as usual, so the caller
 * checks its scope afterwards.
 */
export async function callStep(run: Run, place: Place, call: StepCall): Promise<Json> {
  place.scope.throwIfCancelled();
  const { position } = place;
  const { task } = call;
  const key = call.key ?? run.keyAt(position);
  const input = call.isFromCode ? (call.input as Json) : toPayload(call.input, `the input of ${call.step}`);
  const undo = call.undo && run.undos.prepare(call.undo, position, task, input, key);
  if (undo?.afterAttempt) run.undos.expect(undo);

  const earlier = run.incidents.unknownUnder(key.seed);
  const request: StepRequest = {
    id: position,
    task,
    step: call.step,
    input,
    keySeed: key.seed,
    policy: call.policy,
    patient: call.patient ?? place.undoing,
    undoing: place.undoing,
    undoStep: undo && 'step' in undo.work ? undo.work.step : undefined,
    unknownSince: earlier?.since,
    settings: call.settings,
    secrets: call.secrets,
  };
  const answer = answerFor(run, key);
  if (!answer) run.busyTasks = 0;
  const outcome: StepOutcome = answer
    ? { status: 'succeeded', output: answer.output }
    : call.isKeyInDoubt
      ? { status: 'stuck', error: standardProblem('runtime', KEY_IN_DOUBT) }
      : await run.host.step(request, place.scope);
  if (earlier) run.incidents.close(earlier);

  const happened = (output: Json, keptUntil?: number) => {
    if (keptUntil !== undefined) rememberAnswer(run, place, key, output, keptUntil);
    if (undo) run.undos.confirm(undo, output, call.undoFor?.(output));
    return call.isFromCode ? copyJson(output) : output;
  };
  if (outcome.status === 'succeeded') return happened(outcome.output, outcome.keptUntil);

  // Past a point of no return there is no way back, so the effect counts although it was slow.
  if (outcome.late && place.committing) return happened(outcome.late.output);
  if (outcome.late && undo) happened(outcome.late.output);
  else {
    const knownUndo = (undo ? call.undoFor && !undo.afterAttempt : place.undoable) ? 'by-hand' : undo;
    const failure = earlier?.abandoned ? { ...outcome, abandoned: true } : outcome;
    const resolution = await leaveInDoubt(run, place, request, failure, { undo: knownUndo, shared: key.shared });
    if (resolution?.status === 'succeeded') return happened(resolution.output, 0);
  }
  if (place.scope.cancelled) throw new Cancelled();
  throw Failure.from(recordable({ ...outcome.error, instance: task }));
}

/** Opens an incident if the outcome is unknown, and waits for an operator where going on would be a guess. */
function leaveInDoubt(
  run: Run,
  place: Place,
  request: StepRequest,
  failure: StepFailure,
  effect: Pick<UnknownOutcome, 'undo' | 'shared'>,
) {
  const stuck = failure.status === 'stuck';
  if (failure.unknownSince === undefined && !stuck) return undefined;
  const holds = stuck || place.committing;
  const incident = run.incidents.open({
    kind: 'unknown-outcome',
    task: request.task,
    error: { ...failure.error, instance: request.task },
    request,
    since: failure.unknownSince ?? run.host.now(),
    abandoned: failure.abandoned,
    ...effect,
    holds,
    quiet: !holds && (place.covered || run.undos.has(request.id)),
  });
  return holds ? run.incidents.repaired(incident) : undefined;
}

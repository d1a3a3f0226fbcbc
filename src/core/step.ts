import { mayRunAgain, outputFor, rememberAnswer, useOfKey } from './answers.ts';
import { holdKey } from './business-key.ts';
import { afterNoEffect, leaveInDoubt, withdrawDoubt } from './doubt.ts';
import { toRunPayload } from './exact-data.ts';
import { Cancelled, Failure } from './failure.ts';
import type { StepOutcome, StepRequest, StepSuccess } from './host.ts';
import { keepGivenOutput } from './incidents.ts';
import { copyJson, type Json } from './json.ts';
import { isBuiltInCall } from './keys.ts';
import { underNextKey } from './next-key.ts';
import type { Place } from './place.ts';
import { standardProblem } from './problem.ts';
import { Reconciliation } from './reconcile.ts';
import { recordable } from './recordable.ts';
import type { CoreRun } from './run.ts';
import { withSecretNames } from './secrets.ts';
import { computeUndo, restoreUndo, withCredentialsOf } from './sent.ts';
import type { StepUndo, UndoPlan } from './state.ts';
import type { PendingCall, StepCall } from './step-call.ts';

const KEY_IN_DOUBT =
  'this is one of several parallel calls that were made before the redrive, and its input has changed, so its key may be that of another: ask the provider';

/**
 * Runs a step, and registers its undo. A step that succeeds after it was told to stop returns as usual, so the caller
 * checks its scope afterwards.
 */
export async function callStep(run: CoreRun, place: Place, call: StepCall): Promise<Json> {
  place.scope.throwIfCancelled();
  const pending = prepare(run, place, call);
  const { request, key, undo } = pending;
  const plan = request.undo;
  const outcome = outcomeWithoutSending(run, pending) ?? (await run.host.step(request, place.scope));
  useWhatWasSent(pending, plan);
  if (outcome.secretsRead) run.state.secretsRead = withSecretNames(run.state.secretsRead, outcome.secretsRead);
  if (place.undoing || 'overtookResolve' in outcome) run.repairs.stepEnded(request, outcome);
  if (pending.earlier) run.incidents.close(pending.earlier);

  let success = successIn(outcome, place, pending);
  if (!success && outcome.status !== 'succeeded') {
    const reconciliation = outcome.reconciler && new Reconciliation(run, place, pending, outcome, callStep);
    const found = reconciliation && (await reconciliation.resolve());
    if (found?.status === 'failed' && reconciliation?.hasAbandonedKey && !place.scope.cancelled)
      return callStep(run, place, { ...(await underNextKey(run, place, pending)), spent: outcome.spent });
    const resolution = found ?? (await leaveInDoubt(run, place, pending, outcome));
    if (resolution?.status === 'succeeded') success = { ...resolution, keptUntil: 0 };
    else afterNoEffect(run, place, pending, outcome, resolution, found && reconciliation?.settle !== undefined);
  }
  const isTooLate = outcome.status !== 'succeeded' && outcome.late && undo && !place.committing && !outcome.reconciler;
  if (success) {
    const isHeld = !key.shared?.user || (await holdKey(run, place.position, key.shared, !!(undo ?? place.undoable)));
    const output = isHeld ? recordSuccess(run, place, pending, success) : undefined;
    // With no output, another run undid the shared effect while this call was in flight, so its response is stale.
    if (!isTooLate)
      return output === undefined ? callStep(run, place, await underNextKey(run, place, pending)) : output;
  }
  if (place.scope.cancelled) throw new Cancelled();
  const error = recordable({ ...(outcome as Exclude<StepOutcome, StepSuccess>).error, instance: call.task });
  if (!place.undoing) run.keepFailedKey(error, request.keySeed);
  throw Failure.from(error);
}

function prepare(run: CoreRun, place: Place, call: StepCall): PendingCall {
  const { position, undoing } = place;
  const { task, step, undoFor } = call;
  const key = call.key ?? run.keyAt(position);
  const earlier = run.incidents.unknownUnder(key.seed);
  if (earlier) withdrawDoubt(run, earlier);
  const answer = run.state.answers?.[key.seed];
  let input = call.isFromCode ? (call.input as Json) : toRunPayload(run.host, call.input, `the input of ${step}`);
  // Resend the same input under a key in doubt. With another input, nobody could tell which of the two took effect.
  if (earlier) input = isBuiltInCall(step) ? withCredentialsOf(input, earlier.request.input) : earlier.request.input;
  const plan = undoFor && call.undo?.afterAttempt ? { ...call.undo, work: undoFor(input, null, key) } : call.undo;
  const undo = plan && run.undos.prepare(plan, position, task, input, key);
  if (undo?.afterAttempt) run.undos.expect(undo, call.hasNewKey);
  if (key.shared?.user) key.shared.isUnconfirmed = true;
  const use = useOfKey(run.state, key.seed);
  const request: StepRequest = {
    id: position,
    task,
    step,
    input,
    keySeed: key.seed,
    policy: call.policy,
    patient: call.patient ?? undoing,
    undoing,
    committing: place.committing,
    undoStep: undo && 'step' in undo.work ? undo.work.step : undefined,
    hasUndoTasks: (undo && 'pointer' in undo.work) || undefined,
    undo: call.isFromCode ? plan : undefined,
    settle: undo?.settle ?? place.settle,
    reliesOnKey: !!(undo ?? key.shared ?? place.committing ?? call.reliesOnKey) || undefined,
    mayRepeat: mayRunAgain(run, place) || undefined,
    sentAt: key.shared?.since ?? use.sentAt,
    turnedAwayAt: key.shared?.turnedAwayAt ?? use.turnedAwayAt,
    unknownSince: earlier?.since ?? use.unknownSince,
    spent: call.spent,
    settings: call.settings,
    secrets: call.secrets,
    secretsRead: run.state.secretsRead,
  };
  return { call, request, key, undo, earlier, answer };
}

function outcomeWithoutSending(run: CoreRun, { call, request, answer }: PendingCall): StepOutcome | undefined {
  // The answer to a guessed key may be another call's.
  const output = call.isKeyInDoubt && answer?.sentAt !== undefined ? undefined : outputFor(run, answer, request.input);
  if (output !== undefined) return { status: 'succeeded', output };
  run.busyTasks = 0;
  return call.isKeyInDoubt ? { status: 'stuck', error: standardProblem('runtime', KEY_IN_DOUBT) } : undefined;
}

/**
 * On replay the host has overwritten the request with the recorded call. This updates the key and the undo to match.
 */
function useWhatWasSent(pending: PendingCall, plan: UndoPlan | undefined): void {
  const { call, request, key, undo } = pending;
  key.seed = request.keySeed;
  if (!undo) return;
  if (call.undoFor && undo.afterAttempt) {
    if (undo.input !== request.input) undo.work = computeUndo(pending, null);
    if (request.undo !== plan && request.undo?.afterAttempt)
      restoreUndo(undo.work as StepUndo, request.undo.work as StepUndo);
  }
  undo.input = request.input;
}

/** The step's success, if its effect is known to have happened. */
function successIn(outcome: StepOutcome, place: Place, { call, undo, answer }: PendingCall): StepSuccess | undefined {
  if (outcome.status === 'succeeded') return outcome;
  // The late reply is the answer that a reconciler would give.
  if (outcome.late && outcome.reconciler) return { status: 'succeeded', output: outcome.late.output, keptUntil: 0 };
  // A late success counts at a point of no return, which cannot be undone, and for a step whose undo must be
  // registered.
  if (outcome.late && (place.committing || undo)) return { status: 'succeeded', output: outcome.late.output };
  // The key expired while a step that had already succeeded was being sent again.
  if (outcome.status === 'stuck' && !call.isKeyInDoubt && answer?.sentAt !== undefined && answer.output !== undefined)
    return { status: 'succeeded', output: answer.output };
  return undefined;
}

/** Records the step's effect, registers its undo, and returns the output for the caller. */
function recordSuccess(run: CoreRun, place: Place, pending: PendingCall, success: StepSuccess): Json {
  const { call, request, key, undo, answer } = pending;
  const { output } = success;
  rememberAnswer(run, place, request, success);
  keepGivenOutput(run, place.position);
  delete key.shared?.isUnconfirmed;
  const work = call.undoFor && computeUndo(pending, output);
  if (call.isFromCode) run.host.recordUndo(request.id, work, (recorded) => work && restoreUndo(work, recorded));
  if (undo) run.undos.confirm(undo, output, work, answer?.output !== undefined);
  return call.isFromCode ? copyJson(output) : output;
}

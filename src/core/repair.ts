import { rememberFound } from './answers.ts';
import { holdKey, releaseKeys } from './business-key.ts';
import { afterSettledByHand, retireKey } from './doubt.ts';
import { canCorrectOutput } from './incidents.ts';
import { stringifyJson } from './json-text.ts';
import type { Json } from './json.ts';
import { expiryOfDoubt } from './key-window.ts';
import type { SharedKey } from './keys.ts';
import type { Message } from './notes.ts';
import { FOR_EVER } from './policy.ts';
import { standardProblem } from './problem.ts';
import type { CoreRun } from './run.ts';
import type { Scope } from './scope.ts';
import type { FailedUndo, Incident, StepUndo, UnknownOutcome } from './state.ts';
import { expiryOfUndo, performUndoIfLast, restartWindows, undoEffect, undoPosition } from './unwind.ts';

export type Repair = Extract<Message, { kind: 'retry' | 'resolve' }>;
type Retry = Extract<Repair, { kind: 'retry' }>;

/** Whether the operator has taken on the risk that the provider has forgotten the key. */
const ignoresWindow = ({ pastWindow }: Retry) => pastWindow !== false;

/** Performs an operator's retry or resolve. It uses only the incident's data, so it works after the run has ended. */
export async function repair(run: CoreRun, incident: Incident, message: Repair, scope: Scope): Promise<void> {
  if (message.kind === 'resolve') {
    const { resolution } = message;
    if (incident.kind === 'unknown-outcome' && resolution?.status === 'succeeded') {
      return effectFound(run, incident, resolution.output, scope, true);
    }
    if (incident.kind === 'unknown-outcome' && !incident.holds) {
      const isUndoneByHand = incident.found ?? (!resolution && incident.undo && !incident.undone);
      if (isUndoneByHand && retireKey(run, incident)) return undoneByHand(run, incident, incident.shared);
      afterSettledByHand(run, incident, resolution);
    }
    // An undo marked `isUnsure` never ran, so the run still holds its business key.
    if (incident.kind === 'failed-undo' && 'step' in incident.undo.work && incident.undo.work.isUnsure)
      return undoneByHand(run, incident, incident.undo.key.shared);
    if (incident.kind === 'needs-review' && incident.shared) return undoneByHand(run, incident, incident.shared);
    run.incidents.close(incident, resolution);
  } else if (incident.kind === 'failed-undo') await retryUndo(run, incident, message, scope);
  else if (incident.kind === 'unknown-outcome') await retryUnknown(run, incident, message, scope);
}

/**
 * Closes the incident of an effect that an operator undid. It releases the business key, or the provider would give
 * other runs the saved response of the undone effect.
 */
async function undoneByHand(run: CoreRun, incident: Incident, shared: SharedKey | undefined): Promise<void> {
  const position = `^by-hand/${incident.id}`;
  if (shared?.user && (await holdKey(run, position, shared, true))) await releaseKeys(run, position, shared, []);
  run.incidents.close(incident);
}

/** Replaces the output that an operator gave. Returns why not, if it cannot. */
async function correctOutput(run: CoreRun, incident: FailedUndo, output: Json): Promise<string | undefined> {
  const { undo } = incident;
  const { given } = undo;
  if (!given || !canCorrectOutput(incident)) return 'the undo may have had its effect with the earlier output';
  if (given.isComputed) {
    const { id, keySeed } = given;
    const question = `^again${id}:undo-${++given.corrections}`;
    const work =
      run.undoAfterDoubt(keySeed, output) ?? (await run.host.lookUp(question, { kind: 'undo', keySeed, output }));
    if (!work) return "the undo's `with` gives no input for that output, or this process lacks the workflow's code";
    undo.work = work as unknown as StepUndo;
  }
  undo.output = output;
  return undefined;
}

async function retryUndo(run: CoreRun, incident: FailedUndo, retry: Retry, scope: Scope): Promise<void> {
  const { newKey, output } = retry;
  const refusal = output === undefined ? undefined : await correctOutput(run, incident, output);
  if (refusal) {
    const error = standardProblem('runtime', `the output was not corrected, and nothing was sent: ${refusal}`);
    return run.incidents.report(Object.assign(incident, { error }));
  }
  const { failedAt } = incident.undo;
  // Renew only the key of the step that failed, if that is known. The steps before it have had their effects.
  if (newKey && failedAt) run.undos.renewKey(failedAt);
  else if (newKey) run.undos.rekey(undoPosition(incident.undo), incident.error);
  if (ignoresWindow(retry)) restartWindows(run, incident.undo);
  const error = await performUndoIfLast(run, incident.undo, incident.cause, 0, scope);
  if (error) run.incidents.report(Object.assign(incident, { error, keyExpiresAt: expiryOfUndo(run, incident.undo) }));
  else run.incidents.close(incident);
}

/** Sends the step again under its key, which makes the provider say what happened. */
async function retryUnknown(run: CoreRun, incident: UnknownOutcome, retry: Retry, scope: Scope): Promise<void> {
  // Sending a step whose undo has run could bring its effect back.
  if (incident.undone) {
    if (retry.newKey && incident.failedUndoStep) run.undos.renewKey(incident.failedUndoStep.position);
    return effectFound(run, incident, null, scope);
  }
  const { request } = incident;
  // The key may expire before a process starts the retry, or between its attempts. Histories of version 0.1 ignored
  // that.
  const policy = retry.pastWindow === undefined ? { ...request.policy, keyWindow: FOR_EVER } : request.policy;
  // With `pastWindow` the operator has accepted the risk of the earlier attempts, so the window starts again from this
  // retry.
  const startsNewWindow = retry.pastWindow && run.host.now() >= expiryOfDoubt(incident);
  const doubt = startsNewWindow
    ? { unknownSince: undefined, sentAt: undefined, turnedAwayAt: undefined }
    : { unknownSince: incident.since };
  const again = { ...request, id: `^again${request.id}`, policy, ...doubt };
  const outcome = await run.host.step(again, scope);
  run.repairs.stepEnded(again, outcome);
  if (outcome.status === 'succeeded') return effectFound(run, incident, outcome.output, scope);
  if (outcome.late) return effectFound(run, incident, outcome.late.output, scope);
  if (outcome.status === 'cancelled') return;
  if (!ignoresWindow(retry)) incident.keyWindow = outcome.keyWindow ?? incident.keyWindow;
  run.incidents.report(Object.assign(incident, { error: { ...outcome.error, instance: incident.task } }));
}

/**
 * Handles a step in doubt that did have its effect. A run that was blocked continues with the output. A run that
 * continued as if the step had failed undoes the effect.
 */
async function effectFound(
  run: CoreRun,
  incident: UnknownOutcome,
  output: Json,
  scope: Scope,
  isGiven = false,
): Promise<void> {
  const { incidents } = run;
  const { id, keySeed } = incident.request;
  const { undone, computedUndo } = incident;
  let { undo } = incident;
  // Old histories sent the step again.
  if (!incident.holds && !undo && run.changed('keep-found-output')) rememberFound(run, incident.request, output);
  if (incident.holds || !undo) return incidents.close(incident, { status: 'succeeded', output });
  // Old histories left every such undo to the operator.
  if (computedUndo && run.changed('computed-undo-after-doubt')) {
    const work =
      run.undoAfterDoubt(keySeed, output) ??
      (await run.host.lookUp(`^again${id}:undo`, { kind: 'undo', keySeed, output }));
    if (work) undo = { ...computedUndo, work: work as unknown as StepUndo };
  }
  // The run is sending the step again, and will itself keep or undo the effect.
  if (incident.quiet) return;
  if (undo === 'by-hand') {
    const detail = `the step did have its effect, with output ${stringifyJson(output)}: take it back by hand, then resolve`;
    return incidents.report(Object.assign(incident, { found: true, error: standardProblem('runtime', detail) }));
  }
  if (undone) {
    // The undo runs in a new round, with new keys. Otherwise the provider would repeat its response from before the
    // effect arrived.
    const again = { ...undo, output };
    const error = await performUndoIfLast(run, again, incident.error, undone, scope);
    if (!error) return incidents.close(incident);
    const { failedAt: position, failedKeySeed: keySeed } = again;
    const failedUndoStep = position && keySeed ? { position, keySeed } : undefined;
    return incidents.report(Object.assign(incident, { error, failedUndoStep }));
  }
  incidents.close(incident);
  const hasNewKey = retireKey(run, incident);
  // Hold the key first. The undo of an unconfirmed call waits for every other call under its key, and those may never
  // end.
  if (hasNewKey && incident.shared) await holdKey(run, `^again${incident.request.id}`, incident.shared, true);
  const given = isGiven && { given: { id, keySeed, isComputed: computedUndo !== undefined, corrections: 0 } };
  await undoEffect(run, { ...undo, ...given, output, blocks: false }, incident.error, hasNewKey);
}

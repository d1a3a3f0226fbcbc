import { isFinalEffect, mayRunAgain, rememberUse, useOfKey } from './answers.ts';
import { isInDoubt } from './attempts.ts';
import { leaveKey } from './business-key.ts';
import type { StepFailure } from './host.ts';
import type { Json } from './json.ts';
import { firstSentAt } from './key-window.ts';
import type { Sighting } from './key-users.ts';
import { epochAt, isBuiltInCall, type SharedKey } from './keys.ts';
import type { Resolution } from './notes.ts';
import type { Place } from './place.ts';
import type { CoreRun } from './run.ts';
import { computeUndo } from './sent.ts';
import type { UnknownOutcome } from './state.ts';
import type { PendingCall } from './step-call.ts';

// What follows a step that did not succeed. If it may have had its effect, it is "in doubt" and gets an incident. If it
// was refused, it gets a new key.

/**
 * Opens an incident if the outcome is unknown. Waits for an operator if the step is stuck or is a point of no return.
 */
export function leaveInDoubt(
  run: CoreRun,
  place: Place,
  pending: PendingCall,
  failure: StepFailure,
): Promise<Resolution | undefined> | undefined {
  if (!isInDoubt(failure)) return undefined;
  const { call, request, key, undo, earlier } = pending;
  const holds = failure.status === 'stuck' || place.committing;
  // An earlier pass made this effect, and it is never undone.
  if (!holds && isFinalEffect(run.state, key)) return undefined;
  const needsCode = call.undoFor !== undefined && !undo?.afterAttempt;
  if (needsCode) (run.undosInDoubt ??= new Map()).set(key.seed, (output: Json) => computeUndo(pending, output));
  const incident = run.incidents.open({
    kind: 'unknown-outcome',
    task: request.task,
    error: { ...failure.error, instance: request.task },
    request,
    since: failure.unknownSince ?? run.host.now(),
    keyWindow: failure.keyWindow ?? earlier?.keyWindow,
    abandoned: earlier?.abandoned || failure.abandoned,
    undo: (undo ? needsCode : place.undoable) ? 'by-hand' : undo,
    computedUndo: needsCode ? undo : undefined,
    shared: key.shared,
    holds,
    quiet: !holds && (place.covered || run.undos.has(request.id)),
  });
  return holds ? run.incidents.repaired(incident) : undefined;
}

function giveUpKey(
  run: CoreRun,
  position: string,
  shared: SharedKey | undefined,
  isRefused: boolean,
  runsAgain = true,
  sighting?: Sighting,
) {
  if (shared?.user) leaveKey(run, position, shared, isRefused, sighting);
  else if (isRefused && !shared) run.undos.renewKey(position, runsAgain);
}

/**
 * A built-in call that an operator resolves as failed counts as refused, since the provider may have saved the error
 * under its key. Old histories kept the key.
 */
const isRefusedByOperator = (run: CoreRun, { step, keySeed }: UnknownOutcome['request']) =>
  isBuiltInCall(step) && !run.state.answers?.[keySeed] && run.changed('new-key-after-resolve');

/** Leaves or renews the key of a failed step. The key stays while the outcome is unknown. */
export function afterNoEffect(
  run: CoreRun,
  place: Place,
  { request, key, undo, answer }: PendingCall,
  failure: StepFailure,
  resolution: Resolution | undefined,
  /** Given if the reconciler resolved the step: whether its author has said that no effect can land any more. */
  hasSettled?: boolean,
): void {
  const around = run.undoAround(place.position);
  if (around) Object.assign(around.undo, { failedAt: place.position, failedKeySeed: request.keySeed });
  if (isInDoubt(failure) && !resolution) return;
  // A key that has once succeeded is never renewed, even if the provider refuses it later.
  const isRefused =
    resolution && hasSettled === undefined
      ? isRefusedByOperator(run, request)
      : (hasSettled ?? failure.refused === true) && !answer;
  const wasSeen = hasSettled !== undefined || undefined;
  // A request that is now known to have had no effect counts as turned away.
  const turnedAwayAt = failure.unknownSince ?? failure.turnedAwayAt;
  if (!isRefused) {
    // A step with a reconciler stops at its key's window, and then goes on under a new key.
    if (wasSeen) rememberUse(run, request, key.shared ? {} : { sentAt: request.sentAt ?? turnedAwayAt });
    else if (resolution) rememberUse(run, request, { turnedAwayAt: turnedAwayAt ?? request.sentAt });
    else if (turnedAwayAt !== undefined)
      rememberUse(run, request, { sentAt: useOfKey(run.state, key.seed).sentAt, turnedAwayAt });
  }
  // With `after: attempt` the step may have done half its work, so the run stays a user of the key until the undo has
  // run.
  if (isRefused || !undo?.afterAttempt)
    giveUpKey(run, place.position, key.shared, isRefused, mayRunAgain(run, place), { wasSeen, turnedAwayAt });
}

/**
 * Hides the incident of a step that is being sent again. Otherwise a repair could undo an effect that the run is about
 * to rely on.
 */
export function withdrawDoubt(run: CoreRun, incident: UnknownOutcome): void {
  if (incident.quiet || incident.holds || !run.changed('withdraw-resent-doubt')) return;
  run.host.note({ kind: 'incident-closed', id: incident.id });
  incident.quiet = true;
}

/**
 * Gives a step in doubt a new key because its effect is about to be undone. This comes before the undo, since the run
 * may send the step again at any moment. Returns false, and does nothing, on an old history that kept the key.
 */
export function retireKey(run: CoreRun, incident: UnknownOutcome): boolean {
  const { request, shared, error, computedUndo, undo } = incident;
  if ((shared && !shared.user) || !run.changed('retire-key-in-doubt')) return false;
  const epoch = (computedUndo ?? (undo === 'by-hand' ? undefined : undo))?.epoch.total;
  delete run.state.answers?.[request.keySeed];
  // If the position already has a new key, renewing it again would invalidate the undo of a later pass.
  if (epoch === undefined || epoch === epochAt(run.state.epochs, request.id))
    run.undos.rekey(request.id, error, shared);
  return true;
}

/**
 * Updates the key of a step in doubt that the run had treated as failed, once an operator says that it had no effect or
 * was dealt with by hand.
 */
export function afterSettledByHand(run: CoreRun, incident: UnknownOutcome, resolution: Resolution | undefined): void {
  const { request, shared, found, error, since: turnedAwayAt } = incident;
  if (found) run.undos.rekey(request.id, error, shared);
  // With no outcome given, the effect may stand.
  else rememberUse(run, request, resolution ? { turnedAwayAt } : { sentAt: firstSentAt(incident) });
  // A run that has not ended may be sending the step again.
  if (!run.state.ending || (found && !shared?.user)) return;
  const isRefused = found || (resolution !== undefined && isRefusedByOperator(run, request));
  // If the effect may stand, the next call under a business key must still stop at this call's window.
  giveUpKey(run, request.id, shared, isRefused, true, { turnedAwayAt, wasSeen: !(found ?? resolution) || undefined });
}

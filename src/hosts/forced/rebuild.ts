import { userAt } from '../../core/business-key.ts';
import { adoptChildState } from '../../core/child.ts';
import { EngineError } from '../../core/engine-error.ts';
import type { Host } from '../../core/host.ts';
import { positionOfIncident } from '../../core/incidents.ts';
import { earliest, keyExpiry } from '../../core/key-window.ts';
import { businessKeyIn, refusalsAt, refusalsIn } from '../../core/keys.ts';
import { isWithin } from '../../core/place.ts';
import { cancellation, standardProblem } from '../../core/problem.ts';
import { CoreRun, type Program } from '../../core/run.ts';
import { type Incident, initialState, type RunInfo, type RunState, type Undo } from '../../core/state.ts';
import { doubtsOf, expiryOfUndo, startUnwinding } from '../../core/unwind.ts';
import { cannotForce, PAST_COMMIT } from '../commands.ts';
import type { Entry } from '../journal/entries.ts';
import {
  behindRound,
  CallHistory,
  type ChildHistory,
  type RecordedCall,
  type StepEntry,
  type StepHistory,
  type UndoHistory,
} from './calls.ts';
import { restoreLock } from './locks.ts';

// A forced cancel replaces a run's execution with one whose state is already undoing. That state is worked out here
// from what the history recorded, so none of the workflow's code runs.

export interface RecordedRun {
  info: RunInfo;
  /** The state that the entries follow from, with the undos of its segments in `undos`. */
  base: RunState | undefined;
  entries: Entry[];
  recordOf(entry: StepEntry): RecordedCall;
}

const CAUSE = cancellation('the run was cancelled by force');
const review = (detail: string) => standardProblem('runtime', detail);

const mayHaveHappened = (step: StepHistory) =>
  !step.request.policy.readOnly && !step.needsNoUndo && (step.unknownSince ?? step.openSince) !== undefined;

/** For a step that may have happened. A history may lack how its first attempts ended, so all of them count. */
const firstSentIn = (step: StepHistory) => earliest(step.unknownSince ?? step.openSince!, step.sentAt);

/** Undoing the steps before a point of no return is safe only if the committing call is known to have failed. */
function refuseIfCommitted({ info, base }: RecordedRun, { calls, isCommitted }: CallHistory): void {
  if (base?.committed || isCommitted) throw cannotForce(info.id, PAST_COMMIT);
  for (const call of calls.values()) {
    if (!call.request.committing) continue;
    if (call.kind === 'step' ? call.success : call.ending?.status === 'completed')
      throw cannotForce(info.id, PAST_COMMIT);
    if (call.kind === 'step' ? mayHaveHappened(call) : !call.ending)
      throw cannotForce(info.id, `${call.request.task} is its point of no return, and may have succeeded`);
  }
}

function readCalls(history: RecordedRun): CallHistory {
  const calls = new CallHistory((entry) => history.recordOf(entry));
  for (const incident of history.base?.incidents ?? []) calls.add({ t: 'note', note: { kind: 'incident', incident } });
  for (const entry of history.entries) calls.add(entry);
  refuseIfCommitted(history, calls);
  return calls;
}

class Rebuild {
  private readonly state: RunState;
  /** Used only to update the undo stack and the incidents, so its host provides nothing but the time. */
  private readonly run: CoreRun;

  constructor(
    private readonly history: RecordedRun,
    private readonly calls: CallHistory,
    now: number,
  ) {
    const { info, base } = history;
    this.state = base ? structuredClone(base) : initialState(info);
    const host: Pick<Host, 'now' | 'note'> = { now: () => now, note() {} };
    this.run = new CoreRun(host as Host, info, {} as Program, this.state);
  }

  perform(): RunState {
    const { state, calls } = this;
    for (const entry of this.history.entries) if (entry.t === 'redrive') this.addRedrive(entry);
    for (const id of calls.incidents.keys())
      state.nextIncident = Math.max(state.nextIncident, Number(/\d+$/.exec(id)) + 1);
    state.incidents = state.incidents.filter(({ id }) => !calls.incidents.get(id)?.isClosed);
    this.keepReviews();
    restoreLock(state, this.history.entries);
    state.children ??= [];
    for (const call of calls.calls.values()) {
      if (call.kind === 'child') this.addChild(call);
      else if (!call.needsNoUndo || typeof call.undo === 'object') this.addStep(call);
    }
    state.undos = state.undos.filter((undo) => !this.hasBegun(undo) && !calls.isFinal(undo.position));
    // The code that was blocked on the incidents no longer runs.
    for (const incident of state.incidents) incident.holds = undefined;
    state.failing ??= { ...startUnwinding(0, CAUSE), status: 'cancelled' };
    return Object.assign(state, { forced: true, program: undefined, retrying: undefined, inbox: [] });
  }

  /** The history that a redrive discarded has retired keys, and may have made effects final. */
  private addRedrive({ epochs, answers = {} }: Extract<Entry, { t: 'redrive' }>): void {
    this.state.epochs = { ...epochs };
    for (const [seed, answer] of Object.entries(answers))
      if (answer.isFinal) (this.state.answers ??= {})[seed] = answer;
  }

  private keepReviews(): void {
    for (const entry of this.history.entries) {
      const incident = entry.t === 'note' && entry.note.kind === 'incident' ? entry.note.incident : undefined;
      if (incident?.kind !== 'needs-review' || this.calls.incidents.get(incident.id)?.isClosed) continue;
      if (!this.state.incidents.some(({ id }) => id === incident.id)) this.state.incidents.push(incident);
    }
  }

  private addChild({ request, ending }: ChildHistory): void {
    const { state } = this;
    state.children = state.children!.filter(({ id }) => id !== request.id);
    if (ending) adoptChildState(this.run, request, ending);
    else state.children.push(request);
  }

  private addStep(step: StepHistory): void {
    const { request, undo: plan, computed, success } = step;
    const { id, task, input } = request;
    const { undos, incidents } = this.run;
    const shared = businessKeyIn(request.keySeed);
    const key = { seed: request.keySeed, shared: shared && { ...shared, user: userAt(this.run, id) } };
    const undo = typeof plan === 'object' ? undos.prepare(plan, id, task, input, key) : undefined;
    const given = computed?.step && computed.input !== undefined ? computed : undefined;
    const isUnknown = plan === 'unknown' || (plan?.isComputed && !plan.afterAttempt && !given);
    if (success && isUnknown) {
      if (this.progressOf(id)?.isDone || this.calls.isFinal(id)) return;
      const detail = `${request.step} succeeded, and the run has no record of how to undo it: take it back by hand if it needs that, then resolve`;
      incidents.open({ kind: 'needs-review', task, error: review(detail), shared: key.shared });
    } else if (success && undo) {
      // A deploy during the call may have given it another undo step, and the input is then meant for that one.
      const work = given ? { ...undo.work, step: given.step, input: given.input, isUnsure: given.isUnsure } : undo.work;
      undos.confirm(undo, success.output, work);
    } else if (undo?.afterAttempt) undos.expect(undo);
    if (success || !mayHaveHappened(step)) return;

    const error = step.error ?? review('the run was cancelled by force during an attempt');
    const incident = incidents.open({
      kind: 'unknown-outcome',
      task,
      error: { ...error, instance: task },
      request,
      since: firstSentIn(step),
      keyWindow: step.keyWindow,
      abandoned: step.abandoned || step.openSince !== undefined,
      undo: isUnknown ? 'by-hand' : undo,
      shared: key.shared,
      quiet: undo?.afterAttempt,
    });
    this.keepId(incident);
  }

  /**
   * An undo that had begun is not begun again, since an operator may have dealt with it. If it did not finish, it
   * becomes an incident.
   */
  private hasBegun(undo: Undo): boolean {
    const progress = this.progressOf(undo.position, 'step' in undo.work);
    if (!progress) return false;
    const { run } = this;
    run.undos.rekey(undo.position, CAUSE);
    for (const doubt of doubtsOf(run, undo)) {
      if (doubt.abandoned) Object.assign(doubt, { undo, undone: 1, quiet: false });
      else run.incidents.close(doubt);
    }
    if (progress.isDone) return true;
    const error = progress.error ?? review('the run was cancelled by force while this undo was under way');
    for (const step of this.stepsOfUndo(undo.position)) this.keepKey(step);
    const keyExpiresAt = expiryOfUndo(run, undo);
    this.keepId(run.incidents.open({ kind: 'failed-undo', task: undo.task, error, undo, cause: CAUSE, keyExpiresAt }));
    return true;
  }

  /** A retry of the undo must send this step under the key that it last had, and within that key's window. */
  private keepKey(step: StepHistory): void {
    const { state } = this;
    const { id, keySeed, policy } = step.request;
    const refusals = refusalsIn(keySeed);
    if (refusals > 0) (state.epochs ??= {})[refusalsAt(id)] = refusals;
    if (!mayHaveHappened(step)) return;
    const sentAt = firstSentIn(step);
    const until = keyExpiry({ ...policy, keyWindow: step.keyWindow ?? policy.keyWindow }, sentAt);
    (state.answers ??= {})[keySeed] ??= { position: id, sentAt, until };
  }

  private stepsOfUndo(position: string): StepHistory[] {
    return [...this.calls.undoSteps.values()].filter(({ request }) => isWithin(behindRound(request.id), position));
  }

  /** Temporal may have dropped the run's notes, but keeps every step. */
  private progressOf(position: string, isOneStep = true): UndoHistory | undefined {
    const noted = this.calls.undos.get(position);
    const steps = this.stepsOfUndo(position);
    if (isOneStep && steps.some(({ success }) => success)) return { isDone: true };
    return noted ?? (steps.length > 0 ? { error: steps.at(-1)!.error } : undefined);
  }

  /** An operator who was shown the incident, or whose command is waiting, knows it by its id. */
  private keepId(incident: Incident): void {
    for (const [id, { position, isClosed }] of this.calls.incidents)
      if (!isClosed && position === positionOfIncident(incident) && id.startsWith(incident.kind)) incident.id = id;
  }
}

/** Throws if the run is past its point of no return, or may be. */
export const rebuildState = (history: RecordedRun, now: number): RunState =>
  new Rebuild(history, readCalls(history), now).perform();

/**
 * For a run that may have reached its point of no return since the cancel was accepted. Such a run undoes nothing, and
 * gets an incident.
 */
export function rebuildStateOrFlag(history: RecordedRun, now: number): RunState {
  try {
    return rebuildState(history, now);
  } catch (error) {
    if (!(error instanceof EngineError)) throw error;
    const detail =
      'the run reached its point of no return as it was being cancelled by force, and nothing was undone: finish its work by hand, then resolve';
    const incident: Incident = { id: 'needs-review-0', kind: 'needs-review', task: '', at: now, error: review(detail) };
    return { ...rebuildState({ ...history, base: undefined, entries: [] }, now), incidents: [incident] };
  }
}

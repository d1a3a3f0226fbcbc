import type { Answer } from '../../core/answers.ts';
import type { ChildRequest, StepRequest } from '../../core/host.ts';
import { positionOfIncident } from '../../core/incidents.ts';
import type { Json } from '../../core/json.ts';
import { earliest } from '../../core/key-window.ts';
import { businessKeyIn } from '../../core/keys.ts';
import { isWithin, prefixesOf } from '../../core/place.ts';
import type { Problem } from '../../core/problem.ts';
import { askedAbout, resolutionIn } from '../../core/reconcile.ts';
import type { RecordedUndo } from '../../core/sent.ts';
import type { Ending, UndoPlan } from '../../core/state.ts';
import type { Entry } from '../journal/entries.ts';

export type StepEntry = Extract<Entry, { t: 'step' }>;

/** What a host has recorded of a call, beside its entries. */
export interface RecordedCall {
  request: StepRequest;
  /** `unknown` where the call may have an undo that was not recorded. */
  undo?: UndoPlan | 'unknown';
  /** The call or the step's definition has `undo: false`. */
  needsNoUndo?: boolean;
}

/** What a history says became of a call. */
export interface StepHistory extends RecordedCall {
  kind: 'step';
  /** What the `with` of its undo gave. */
  computed?: RecordedUndo;
  success?: { output: Json };
  /** Set while an attempt that did not succeed may have had its effect. */
  unknownSince?: number;
  /** When its key was first sent, or an earlier time from which the key's window counts. */
  sentAt?: number;
  /** The key window that its attempts were made under, which the step's definition may have set. */
  keyWindow?: number;
  /** An attempt may still be running. */
  abandoned?: boolean;
  /** When the attempt that has not ended began. */
  openSince?: number;
  attempts: number;
  error?: Problem;
  /** The output that an operator has given it. */
  given?: Json;
}

export interface ChildHistory {
  kind: 'child';
  request: ChildRequest;
  ending?: Ending;
}

/** How far the undo at a position has got. */
export interface UndoHistory {
  isDone?: boolean;
  error?: Problem;
}

/** The position in the id of an undo's step, or of a step that was sent again: the id without its leading round. */
export const behindRound = (id: string): string => id.slice(id.indexOf('/'));

const RESENT = '^again';

/** Reads from a history's entries what became of each call. It needs none of the workflow's code. */
export class CallHistory {
  /** The forward calls by position, in the order in which their undos were registered. */
  readonly calls = new Map<string, StepHistory | ChildHistory>();
  /** The steps of undos, by id. */
  readonly undoSteps = new Map<string, StepHistory>();
  /** What the run noted of its undos, by the position of the effect. */
  readonly undos = new Map<string, UndoHistory>();
  /** The incidents that the history opened, with the position that each is about. */
  readonly incidents = new Map<string, { position?: string; isUndo: boolean; isClosed?: boolean; given?: Json }>();
  isCommitted = false;
  /** The ids of the calls of reconcilers that have no outcome yet. */
  private readonly questions = new Set<string>();
  /** The positions of the final parts that have completed. */
  private readonly finalParts = new Set<string>();

  constructor(private readonly recordOf: (entry: StepEntry) => RecordedCall) {}

  add(entry: Entry): void {
    if ('id' in entry && askedAbout(entry.id) !== undefined) return this.addToQuestion(entry);
    switch (entry.t) {
      case 'step':
        return this.addStep(entry);
      case 'child': {
        const { id, task = entry.workflow, workflow, runId, isNamed, detached, committing } = entry;
        if (detached || id.startsWith('^')) return;
        const request = { id, task, workflow, runId, isNamed, committing, input: null, keys: { nonce: '' } };
        return void this.calls.set(id, { kind: 'child', request });
      }
      case 'child-ended': {
        const child = this.calls.get(entry.id);
        return child?.kind === 'child' ? this.moveToEnd(Object.assign(child, { ending: entry.ending })) : undefined;
      }
      case 'note':
        return this.addNote(entry.note);
      case 'command':
      case 'message': {
        const command = entry.t === 'command' ? entry.command : entry.message;
        if (command.kind !== 'resolve' || command.resolution?.status !== 'succeeded') return;
        const target = this.incidents.get(command.target) ?? this.stepWith(command.target);
        if (target) target.given ??= command.resolution.output;
        return;
      }
      default: {
        const step = 'id' in entry ? this.stepWith(entry.id) : undefined;
        if (step) this.addToStep(step, entry);
      }
    }
  }

  isFinal(position: string): boolean {
    return [...prefixesOf(position)].some((prefix) => this.finalParts.has(prefix));
  }

  /** A step that its reconciler found has succeeded. Temporal may have dropped the run's notes, but keeps every step. */
  private addToQuestion(entry: Entry & { id: string }): void {
    // The steps of a file's function do not give the answer themselves. Their tasks are pointers.
    if (entry.t === 'step' && entry.task === entry.step) this.questions.add(entry.id);
    if (entry.t !== 'outcome' || entry.outcome.status !== 'succeeded' || !this.questions.delete(entry.id)) return;
    const step = this.stepWith(askedAbout(entry.id)!);
    const answer = resolutionIn(entry.outcome.output);
    if (step && answer?.status === 'succeeded') this.succeed(step, answer.output);
  }

  private stepWith(id: string): StepHistory | undefined {
    const call = this.undoSteps.get(id) ?? this.calls.get(id.startsWith(RESENT) ? behindRound(id) : id);
    return call?.kind === 'step' ? call : undefined;
  }

  private addStep(entry: StepEntry): void {
    const { id } = entry;
    if (id.startsWith(RESENT)) return;
    const step: StepHistory = { kind: 'step', ...this.recordOf(entry), attempts: 0 };
    const before = this.stepWith(id);
    // The effect, or possible effect, of an idempotency key stands, whatever a later call with that key is answered.
    if (before?.request.keySeed === entry.keySeed) {
      const { success, unknownSince = before.openSince, abandoned, sentAt } = before;
      Object.assign(step, { success, unknownSince, abandoned, sentAt });
    } else if (before) this.forgetUndo(id);
    if (id.startsWith('^')) return void this.undoSteps.set(id, step);
    // A call with the business key of a call whose outcome is unknown takes over that unknown outcome.
    if (businessKeyIn(entry.keySeed)) {
      for (const earlier of this.calls.values()) {
        if (earlier.kind !== 'step' || earlier.request.keySeed !== entry.keySeed) continue;
        step.unknownSince ??= earlier.unknownSince;
        earlier.unknownSince = undefined;
      }
    }
    this.calls.set(id, step);
  }

  /** The call at `position` has a new key, so an undo that is done there was of an earlier effect. */
  private forgetUndo(position: string): void {
    if (this.undos.get(position)?.isDone) this.undos.delete(position);
    for (const [id, { success }] of this.undoSteps)
      if (success && isWithin(behindRound(id), position)) this.undoSteps.delete(id);
  }

  private addToStep(step: StepHistory, entry: Entry): void {
    if (entry.t === 'undo-input') step.computed = entry;
    else if (entry.t === 'attempt') {
      // An attempt that has no end, or that the host has not kept, may have had its effect.
      const number = entry.number ?? step.attempts + 1;
      if (step.openSince !== undefined || number > step.attempts + 1) step.unknownSince ??= step.openSince ?? entry.at;
      Object.assign(step, {
        attempts: number,
        sentAt: step.sentAt ?? entry.at,
        openSince: entry.at,
        needsNoUndo: entry.needsNoUndo ?? step.needsNoUndo,
      });
    } else if (entry.t === 'attempt-failed') {
      if (entry.unknown) step.unknownSince ??= step.openSince ?? entry.at;
      Object.assign(step, { error: entry.error, openSince: undefined, abandoned: step.abandoned || entry.abandoned });
      step.keyWindow = entry.keyWindow ?? step.keyWindow;
      if (entry.late) this.succeed(step, entry.late.output);
    } else if (entry.t === 'outcome') {
      const { outcome } = entry;
      if (outcome.status === 'succeeded') return this.succeed(step, outcome.output ?? step.given ?? null);
      if (outcome.status === 'stuck') step.unknownSince ??= entry.at;
      if (outcome.unknownSince !== undefined) step.sentAt = earliest(outcome.unknownSince, step.sentAt);
      step.error = outcome.error;
    }
  }

  private addNote(note: Extract<Entry, { t: 'note' }>['note']): void {
    if (note.kind === 'committed') this.isCommitted = true;
    else if (note.kind === 'answer') this.addAnswer(note.answer);
    else if (note.kind === 'reconcile' && note.status === 'not-happened') this.clearDoubt(this.stepWith(note.position));
    else if (note.kind === 'final') this.finalParts.add(note.position);
    else if (note.kind === 'undoing' || note.kind === 'undone' || note.kind === 'undo-skipped')
      this.undos.set(note.position, { isDone: note.kind !== 'undoing' });
    else if (note.kind === 'incident') {
      const { id, kind, error } = note.incident;
      const position = positionOfIncident(note.incident);
      const isUndo = kind === 'failed-undo';
      if (!this.incidents.has(id)) this.incidents.set(id, { position, isUndo });
      if (isUndo && position !== undefined) this.undos.set(position, { error });
    } else if (note.kind === 'incident-closed') this.settle(note.id);
  }

  private settle(id: string): void {
    const incident = this.incidents.get(id);
    if (!incident) return;
    incident.isClosed = true;
    const { position, isUndo, given } = incident;
    if (position === undefined) return;
    if (isUndo) return void this.undos.set(position, { isDone: true });
    const step = this.calls.get(position);
    if (step?.kind !== 'step') return;
    if (given !== undefined && !step.success) this.succeed(step, given);
    this.clearDoubt(step);
  }

  /** The output that a reconciler or an operator gave to a step in doubt. */
  private addAnswer({ position, output }: Answer): void {
    const step = this.stepWith(position);
    if (step && !step.success && output !== undefined) this.succeed(step, output);
  }

  private clearDoubt(step: StepHistory | undefined): void {
    if (step) Object.assign(step, { unknownSince: undefined, openSince: undefined, abandoned: undefined });
  }

  private succeed(step: StepHistory, output: Json): void {
    Object.assign(step, { success: { output }, unknownSince: undefined, openSince: undefined });
    // An undo that was registered before the attempt keeps its place in the order.
    if (this.calls.get(step.request.id) === step && !(typeof step.undo === 'object' && step.undo.afterAttempt))
      this.moveToEnd(step);
  }

  private moveToEnd(call: StepHistory | ChildHistory): void {
    this.calls.delete(call.request.id);
    this.calls.set(call.request.id, call);
  }
}

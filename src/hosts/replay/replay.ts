import { useOfKey } from '../../core/answers.ts';
import { noAttempts } from '../../core/attempts.ts';
import { type Awaited, NOTHING_AWAITED } from '../../core/awaited.ts';
import { businessKeyIn } from '../../core/keys.ts';
import { LOCK_CHANGE } from '../../core/lock.ts';
import type { Program } from '../../core/run.ts';
import type { RunInfo } from '../../core/state.ts';
import { type Base, type Entry, type HostRecord, isInput, isRequest, lockKeyIn } from '../journal/entries.ts';
import { Execution, type Platform } from './execution.ts';
import { mismatch, RequestMatcher } from './matcher.ts';
import { applyAttempt, type Operation } from './operations.ts';

const isForcedCancel = (entry: Entry) =>
  entry.t === 'message' && entry.message.kind === 'cancel' && entry.message.force;

/** The state of a run at the end of its history. */
export interface Replayed {
  execution: Execution;
  /** Milliseconds of waiting that virtual time has skipped. */
  skipped: number;
  suspended: boolean;
  /** The latest time in the history. */
  latest: number;
  /** The history ends in inputs whose reactions are yet to be recorded. */
  owesReaction: boolean;
  /** The steps that the code would now send with another input than the recorded one. */
  changedInputs: string[];
  /** The types of the events that the history says the run waits for. */
  awaited: Awaited;
  /** The bug that the history ends in. */
  blocked?: Extract<HostRecord, { t: 'blocked' }>;
}

class Replay {
  readonly result: Replayed;
  private readonly matcher = new RequestMatcher<Operation>();
  /** Whether the code is past the last reaction that was recorded. */
  private isPastHistory = false;
  private lastWasUnseen = false;

  constructor(platform: Platform, entries: Entry[], info: RunInfo, program: Program) {
    const base = entries[0] as Base;
    const changes = new Set(entries.flatMap((entry) => (entry.t === 'change' ? [entry.name] : [])));
    const undos = new Map(entries.flatMap((entry) => (entry.t === 'undo-input' ? [[entry.id, entry]] : [])));
    const hooks = {
      changed: (name: string) => this.isPastHistory || changes.has(name),
      recordedUndo: (id: string) => (this.isPastHistory ? undefined : undos.get(id)),
      recordedLock: () => (changes.has(LOCK_CHANGE) ? lockKeyIn(entries) : undefined),
      shouldRestart: () => false,
      row: () => -1,
      onBugBetweenInputs() {},
    };
    const deadlines = base.t === 'start' ? { ...base.deadlines } : {};
    const execution = new Execution(
      platform,
      info,
      program,
      base.state && structuredClone(base.state),
      hooks,
      deadlines,
    );
    const suspended = base.t === 'start' && base.suspended === true;
    this.result = {
      execution,
      skipped: base.skipped ?? 0,
      suspended,
      latest: info.startedAt,
      owesReaction: false,
      awaited: NOTHING_AWAITED,
      changedInputs: this.matcher.changedInputs,
    };
  }

  async play(entries: Entry[]): Promise<void> {
    const { execution } = this.result;
    const resumedAt = entries.findLastIndex(({ t }) => t === 'resumed');
    this.result.blocked = entries.slice(resumedAt + 1).findLast((entry) => entry.t === 'blocked');
    // A forced cancel is recorded after the mistake that blocked the run, but must be known when the mistake recurs.
    if (entries.some(isForcedCancel)) execution.run.state.forced = true;
    for (const [index, entry] of entries.entries()) {
      if ('at' in entry) this.result.latest = Math.max(this.result.latest, entry.at);
      if (isRequest(entry)) this.matcher.match(entry, this.describeStop());
      else if (!isInput(entry)) this.apply(entry);
      else {
        if (!this.lastWasUnseen)
          this.matcher.expectAllMatched(entry.t === 'message' ? `a ${entry.message.kind} message` : 'nothing more');
        if (execution.stop && isForcedCancel(entry)) continue;
        if (execution.stop) throw mismatch('more to come', this.describeStop()!);
        this.lastWasUnseen = entry.unseen === true;
        this.isPastHistory ||= this.lastWasUnseen && index > resumedAt;
        await execution.handle(entry);
        if (execution.hasBug) return;
        this.collectRequests();
      }
    }
    this.result.owesReaction = this.isPastHistory;
    if (this.isPastHistory) return;
    this.matcher.expectAllMatched('nothing more');
  }

  /** Until the history runs out, the code's requests are only matched. Later ones stay in the execution, to be recorded. */
  private collectRequests(): void {
    const { execution } = this.result;
    if (this.isPastHistory) return;
    execution.takeUnrecorded();
    for (const operation of execution.takeUnstarted()) this.matcher.add(operation);
  }

  private describeStop(): string | undefined {
    const { stop } = this.result.execution;
    return stop && (stop.kind === 'close' ? `the run ${stop.ending.status}` : 'a restart');
  }

  private apply(entry: Entry): void {
    const { result } = this;
    const { operations, run } = result.execution;
    switch (entry.t) {
      case 'queued':
      case 'attempt':
      case 'attempt-failed': {
        const operation = operations.get(entry.id);
        if (operation?.kind === 'step') applyAttempt(operation, entry);
        break;
      }
      case 'command': {
        const { command } = entry;
        if (command.kind === 'suspend' || command.kind === 'resume') result.suspended = command.kind === 'suspend';
        const operation = command.kind === 'retry' ? operations.get(command.target) : undefined;
        if (operation?.kind === 'step') operation.retryAt = undefined;
        break;
      }
      case 'note':
        if (entry.note.kind === 'awaiting') result.awaited = entry.note;
        break;
      case 'skip':
        result.skipped += entry.milliseconds;
        break;
      case 'resumed':
        this.lastWasUnseen = false;
        break;
      case 'redrive':
        // A redrive is only allowed once every incident that awaited an operator has been repaired.
        run.state.incidents = run.state.incidents.filter(({ holds, quiet }) => holds || quiet);
        Object.assign(
          run.state,
          structuredClone({
            epochs: entry.epochs,
            nextIncident: entry.nextIncident,
            answers: { ...run.state.answers, ...entry.answers },
            keptCalls: entry.keptCalls,
          }),
        );
        Object.assign(result, { skipped: entry.skipped, suspended: false });
        result.execution.forgetDeadlines();
        for (const operation of operations.values()) {
          if (operation.kind === 'timer' && !operation.entry.isForDate)
            operation.entry.until = entry.at + operation.entry.duration;
          if (operation.kind !== 'step') continue;
          const { request, attempts } = operation;
          const use = useOfKey(run.state, request.keySeed, attempts);
          // The window of a business key may have started in another run.
          if (businessKeyIn(request.keySeed)) use.sentAt = attempts.sentAt;
          Object.assign(operation, {
            attempts: noAttempts(use, entry.at),
            open: undefined,
            retryAt: undefined,
          });
        }
        break;
      default:
    }
  }
}

/**
 * Runs `program` against a history that begins with a base. A mismatch is left in the execution as a bug, like any
 * other error of the code's.
 */
export async function replay(platform: Platform, entries: Entry[], info: RunInfo, program: Program): Promise<Replayed> {
  const player = new Replay(platform, entries, info, program);
  // `Execution.handle` must be called from a promise's continuation.
  await Promise.resolve();
  try {
    await player.play(entries);
  } catch (error) {
    player.result.execution.stop = { kind: 'bug', error };
  }
  return player.result;
}

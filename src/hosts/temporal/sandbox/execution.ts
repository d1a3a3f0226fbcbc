import { type CancellationScope, patched, workflowInfo } from '@temporalio/workflow';
import type { ChildRequest, Host, Lookup, StepOutcome, StepRequest } from '../../../core/host.ts';
import type { Json } from '../../../core/json.ts';
import { notApplied, type Note } from '../../../core/notes.ts';
import { type Program, CoreRun } from '../../../core/run.ts';
import type { Scope } from '../../../core/scope.ts';
import type { RecordedUndo } from '../../../core/sent.ts';
import type { Ending, RunInfo, RunState, Undo } from '../../../core/state.ts';
import type { Pinned } from '../../../dsl/definition.ts';
import { definitionOf } from '../../../dsl/program.ts';
import type { Command } from '../../commands.ts';
import { dispatch } from '../../shared/dispatch.ts';
import type { Allowed } from '../wire/overflow.ts';
import type { ResumeState } from '../wire/protocol.ts';
import { Admission } from './admission.ts';
import { Budget, HISTORY_IS_FULL } from './budget.ts';
import { runChild } from './child.ts';
import { close, restart } from './closing.ts';
import type { Runner } from './errands.ts';
import { RunEvents } from './events/run-events.ts';
import { attachUndoInputs } from './undo-inputs.ts';
import { Journal } from './journal.ts';
import { Lookout } from './lookout.ts';
import type { Mailbox } from './mailbox.ts';
import { Mover } from './mover.ts';
import type { Parcels } from './parcels.ts';
import { RecordedCalls } from './recorded-calls.ts';
import { RemoteWindow } from './remote-window.ts';
import { Step } from './step.ts';
import { Timers } from './timers.ts';
import { Turns } from './turns.ts';

/** A state so large that it fills a history by itself must not keep the run from getting anywhere. */
const FEWEST_EVENTS_BETWEEN_RESTARTS = 20;

const NEVER = () => new Promise<never>(() => {});

export interface Surroundings {
  /** Temporal's cancel reaches the run as a message, and nothing inside this scope directly. */
  shield: CancellationScope;
  mailbox: Mailbox;
  errands: Runner;
  parcels: Parcels;
}

/** A run as one Temporal workflow execution. */
export class Execution implements Host, Surroundings {
  readonly shield: CancellationScope;
  readonly mailbox: Mailbox;
  readonly errands: Runner;
  readonly parcels: Parcels;
  run: CoreRun;
  /** Set for a file that blocks on its mistakes. */
  readonly mover: Mover | undefined;
  readonly turns = new Turns<unknown>();
  readonly journal: Journal;
  readonly events: RunEvents;
  readonly timers: Timers;
  readonly calls: RecordedCalls;
  readonly lookout: Lookout;
  readonly budget = new Budget();
  readonly remotes = new RemoteWindow();
  readonly activities: Admission;
  readonly children: Admission;
  readonly steps = new Map<string, Step>();
  readonly definitions: Record<string, Pinned>;
  /** The run has ended, and this workflow holds its incidents. */
  readonly isRepair: boolean;
  suspended: boolean;
  private readonly begunAt = workflowInfo().historyLength;

  constructor(
    surroundings: Surroundings,
    info: RunInfo,
    program: Program,
    readonly carried: ResumeState & Allowed,
  ) {
    ({ shield: this.shield, mailbox: this.mailbox, errands: this.errands, parcels: this.parcels } = surroundings);
    const spent = { task: 0, bytes: 0 };
    this.activities = new Admission(this.shield, spent);
    this.children = new Admission(this.shield, spent);
    this.calls = new RecordedCalls(this.errands, (error) => void this.bug(error));
    this.lookout = new Lookout(this);
    this.timers = new Timers(this, carried.deadlines);
    this.parcels.segments = carried.segments ?? {};
    this.definitions = carried.definitions ?? {};
    this.suspended = carried.suspended ?? false;
    this.isRepair = carried.state?.ending !== undefined;
    const { program: pinned } = carried;
    if (typeof pinned === 'object' && definitionOf(info.definition!, pinned).settings.blocksOnBug)
      this.mover = new Mover(this);
    this.run = new CoreRun(this.mover?.host ?? this, info, program, carried.state);
    this.journal = new Journal(this);
    this.events = new RunEvents(this);
  }

  /** Settles as the workflow does. */
  execute(): Promise<unknown> {
    if (!this.carried.state) this.events.announcer?.started();
    const begin = () => this.isRepair || this.tell((run) => run.begin());
    // A move may have to come first.
    if (this.mover) this.turns.add(begin);
    else begin();
    if (!this.isRepair) void this.failWhenOutOfRoom();
    this.mailbox.open(this, this.carried.commands);
    return this.turns.run(this.journal);
  }

  carryOut(command: Command): void {
    const { state, retryWaits } = this.run;
    const next = dispatch(command, {
      hasEnded: state.ending !== undefined,
      isSuspended: this.suspended,
      isCommitted: state.committed === true,
      workflowHandles: (id) => retryWaits?.has(id) || state.incidents.some((incident) => incident.id === id),
      findStep: (id) => this.steps.get(id),
    });
    switch (next.action) {
      case 'none':
        return;
      case 'suspend':
      case 'resume':
        return this.setSuspended(next.action === 'suspend');
      case 'retry-step':
        return next.step.retryNow();
      case 'resolve-step':
        return next.step.resolve(next.resolution);
      case 'refuse':
        // The core writes this note itself, and then closes a repair workflow that has nothing left to do.
        if (next.why === 'gone') this.tell((run) => run.deliver(next.message));
        else if (next.why === 'busy' && (command.kind === 'resolve' || patched('unwind:busy-retry')))
          this.run.noteNotApplied(notApplied(command, 'busy'));
        return;
      case 'deliver':
        if (command.kind === 'event' && command.published && !this.events.wants(command.event)) return;
        this.tell((run) => run.deliver(next.message));
        if (next.resumes) this.setSuspended(false);
    }
  }

  /** Timers, signals and scopes that undo themselves fill a history too, and none of those can be refused. */
  private async failWhenOutOfRoom(): Promise<void> {
    // Not during an errand, whose timing a replay does not repeat.
    await this.until(() => !this.errands.isBusy && this.budget.isCritical);
    this.tell((run) => run.failOnHistoryLimit(HISTORY_IS_FULL));
    if (!this.run.state.committed) this.setSuspended(false);
  }

  private tell(act: (run: CoreRun) => void): void {
    this.mover?.record(act);
    act(this.run);
  }

  private setSuspended(suspended: boolean): void {
    if (suspended === this.suspended) return;
    this.suspended = suspended;
    this.events.announcer?.held(suspended, this.run.openTasks?.values());
    for (const step of [...this.steps.values()]) step.advance();
    if (!suspended) this.timers.resume();
  }

  /** Gives the run the result of `work` in its turn. */
  private inTurn<Result>(work: Promise<Result>): Promise<Result> {
    return new Promise((resolve) => {
      work.then(
        (result) => this.turns.add(() => resolve(result)),
        (error: unknown) => this.bug(error),
      );
    });
  }

  now(): number {
    return Date.now();
  }

  step(request: StepRequest, scope: Scope): Promise<StepOutcome> {
    return new Promise((resolve) => new Step(this, request, scope, resolve).advance());
  }

  recordUndo(id: string, undo: RecordedUndo | undefined, restore: (recorded: RecordedUndo) => void): void {
    this.calls.recordUndo(id, undo, restore);
  }

  sleep(id: string, milliseconds: number, scope: Scope): Promise<boolean> {
    return this.timers.sleep(id, milliseconds, scope);
  }

  child(request: ChildRequest, scope: Scope): Promise<Ending> {
    return this.inTurn(runChild(this, request, scope));
  }

  lookUp(_: string, question: Lookup): Promise<Json> {
    if (question.kind === 'segment') return this.inTurn(this.parcels.takeSegment(question.reference as string));
    if (question.kind === 'key') return this.inTurn(this.errands.run('timesUndone', question.change));
    if (question.kind === 'undo')
      return this.inTurn(this.errands.fetch('undoAfterDoubt', this.run.info.id, question.keySeed, question.output));
    return this.inTurn(Promise.resolve(this.definitions[question.hash] as Json));
  }

  until(holds: () => boolean): Promise<void> {
    return this.turns.until(holds);
  }

  changed(name: string): boolean {
    return patched(name);
  }

  note(note: Note): void {
    if (note.kind === 'reply') return this.mailbox.reply(note);
    if (note.kind === 'rekeyed' && note.shared)
      this.errands.run('recordUndone', note.shared.name, note.shared.undone + 1).catch((error) => this.bug(error));
    if (note.kind === 'key') this.errands.run('timesUndone', note.change).catch((error) => this.bug(error));
    this.events.noted(note);
    this.journal.add({ t: 'note', note });
  }

  shouldRestart(): boolean {
    if (this.events.fillHistory) return true;
    const { continueAsNewSuggested, historyLength } = workflowInfo();
    const isLong = continueAsNewSuggested || this.budget.wantsRestart;
    return isLong && historyLength - this.begunAt >= FEWEST_EVENTS_BETWEEN_RESTARTS;
  }

  storeSegment(undos: Undo[]): Json {
    return this.parcels.addSegment(undos);
  }

  restart(state: RunState): Promise<never> {
    this.turns.stop(() => restart(this, state));
    return NEVER();
  }

  /** Fails the workflow task, which drops its commands. Temporal offers it again until some worker gets through it. */
  bug(error: unknown): Promise<never> {
    attachUndoInputs(error, [...this.calls.unrecorded]);
    this.turns.fail(this.mover?.refusal ?? error);
    return NEVER();
  }

  close(ending: Ending, state: RunState): void {
    if (!this.isRepair) this.events.announcer?.ended(ending);
    if (!this.isRepair || state.incidents.length === 0) this.turns.stop(() => close(this, ending));
    else if (this.shouldRestart()) void this.restart(state);
  }
}

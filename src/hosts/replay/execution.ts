import { noAttempts } from '../../core/attempts.ts';
import type { ChildRequest, Host, Lookup, StepOutcome, StepRequest } from '../../core/host.ts';
import type { Json } from '../../core/json.ts';
import type { Note } from '../../core/notes.ts';
import { CoreRun, type Program } from '../../core/run.ts';
import type { Scope } from '../../core/scope.ts';
import type { RecordedUndo } from '../../core/sent.ts';
import { SmallMap } from '../../core/small-map.ts';
import type { Ending, RunEvent, RunInfo, RunState, Undo } from '../../core/state.ts';
import type { Annotation, Input, Request } from '../journal/entries.ts';
import { childEntry, type Operation, stepEntry } from './operations.ts';

/** How the workflow's reaction to an input ended, if not by waiting. */
export type Stop =
  | { kind: 'bug'; error: unknown }
  | { kind: 'restart'; state: RunState }
  | { kind: 'close'; ending: Ending; state: RunState };

/** What an execution needs from the owner of its journal. */
export interface ExecutionHooks {
  /** Whether the named change of behaviour applies at this point of the history. */
  changed(name: string): boolean;
  /** What the history has recorded for the undo of this step. */
  recordedUndo?(id: string): RecordedUndo | undefined;
  /** The key of the lock that the history has the run ask for. */
  recordedLock?(): string | undefined;
  shouldRestart(): boolean;
  /** The sequence number of the journal row that new entries go into. */
  row(): number;
  /** The workflow's code acted or threw between two inputs, which has blocked the run. */
  onBugBetweenInputs(): void;
}

/** Keeps the code of a TypeScript workflow apart from the process that it runs in. */
export interface Containment {
  enter<Result>(work: () => Result): Result;
  /** Runs code that only reads the run, such as a query handler, outside a reaction. */
  read<Result>(work: () => Result): Result;
  beginReaction(): void;
  endReaction(then: () => Promise<void> | void): Promise<void>;
}

/** What an execution needs from the JavaScript runtime. */
export interface Platform {
  /** Resolves when the microtask queue is empty, so when the workflow has computed all that it can. */
  settled(): Promise<void>;
  contain(execution: Execution): Containment;
}

const NEVER = () => new Promise<never>(() => {});
const NON_DETERMINISTIC =
  'the workflow awaited something other than its own steps, timers and messages: move that into a step';

/** A run's code in memory. It is handed inputs, recorded or new, and collects the code's requests. It does no I/O. */
export class Execution implements Host {
  readonly run: CoreRun;
  readonly operations = new SmallMap<string, Operation>();
  /** Entries for what the code has done, which are neither recorded nor matched with the history yet. */
  unrecorded: (Request | Annotation)[] = [];
  /** The operations of the requests in `unrecorded`. */
  unstarted: Operation[] = [];
  stop: Stop | undefined;
  /** Absent for a workflow file, which holds no code of the user's. */
  readonly container: Containment | undefined;
  private time: number;
  private reacting = false;
  private conditions: { holds: () => boolean; resolve: () => void }[] = [];

  constructor(
    private readonly platform: Platform,
    info: RunInfo,
    program: Program,
    state: RunState | undefined,
    public hooks: ExecutionHooks,
    /** When each timer that was running at a restart is due, by its id. */
    private deadlines: Record<string, number> = {},
  ) {
    this.time = info.startedAt;
    this.run = new CoreRun(this, info, program, state);
    this.container = info.definition === undefined ? platform.contain(this) : undefined;
  }

  get hasBug(): boolean {
    return this.stop?.kind === 'bug';
  }

  /** Resolves when the code has reacted in full. Call it from a promise's continuation, and for one input at a time. */
  handle(input: Input, then?: () => Promise<void> | void): Promise<void> {
    this.time = input.at;
    this.reacting = true;
    const { container } = this;
    container?.beginReaction();
    this.runCode(() => this.deliver(input));
    const end = () => {
      this.reacting = false;
      return then?.();
    };
    const goOn = (): Promise<void> | void => {
      if (this.conditions.length > 0 && !this.stop && this.runCode(() => this.releaseOneCondition()))
        return this.platform.settled().then(goOn);
      return container ? container.endReaction(end) : end();
    };
    return this.platform.settled().then(goOn);
  }

  takeUnrecorded(): (Request | Annotation)[] {
    const { unrecorded } = this;
    this.unrecorded = [];
    return unrecorded;
  }

  takeUnstarted(): Operation[] {
    const { unstarted } = this;
    this.unstarted = [];
    return unstarted;
  }

  /** Whether a `listen` or a `receive` would take the published event, if it arrived at the time `at`. */
  wants(event: RunEvent, at: number, onError: (task: string) => void): boolean {
    this.time = at;
    const test = () => this.run.inbox.takersOf(event, onError).length > 0;
    // The `where` of a receive is the workflow's own code.
    return this.container ? this.container.read(test) : test();
  }

  private deliver(input: Input): void {
    if (input.t === 'begin') return this.run.begin();
    if (input.t === 'message') return this.run.deliver(input.message);
    const operation = this.operations.get(input.id);
    this.operations.delete(input.id);
    if (operation?.kind === 'step' && input.t === 'outcome') operation.resolve(input.outcome);
    else if (operation?.kind === 'timer' && input.t === 'fired') operation.resolve(true);
    else if (operation?.kind === 'child' && input.t === 'child-ended') operation.resolve(input.ending);
    else if (operation?.kind === 'question' && input.t === 'answer') operation.resolve(input.answer);
    else throw new Error(`the history has a result for ${input.id}, which the code is not waiting for`);
  }

  private releaseOneCondition(): boolean {
    const index = this.conditions.findIndex(({ holds }) => holds());
    if (index >= 0) this.conditions.splice(index, 1)[0]!.resolve();
    return index >= 0;
  }

  private runCode<Result>(work: () => Result): Result | undefined {
    try {
      return this.container ? this.container.enter(work) : work();
    } catch (error) {
      this.stop = { kind: 'bug', error };
      return undefined;
    }
  }

  /** Blocks the run on an error of the workflow's code, unless an earlier error has. */
  blame(error: unknown): void {
    if (this.reacting ? this.hasBug : this.stop) return;
    this.stop = { kind: 'bug', error };
    if (!this.reacting) this.hooks.onBugBetweenInputs();
  }

  /** False between inputs and after a bug or a restart. The code's call must then never resolve. */
  private mayAct(): boolean {
    if (!this.reacting && !this.stop) this.blame(new Error(NON_DETERMINISTIC));
    return this.reacting && (!this.stop || this.stop.kind === 'close');
  }

  private add(operation: Operation): void {
    if (!this.mayAct()) return;
    this.operations.set(operation.entry.id, operation);
    this.unrecorded.push(operation.entry);
    this.unstarted.push(operation);
  }

  /** After a redrive, every timer starts afresh. */
  forgetDeadlines(): void {
    this.deadlines = {};
  }

  now(): number {
    return this.time;
  }

  step(request: StepRequest, scope: Scope): Promise<StepOutcome> {
    const entry = stepEntry(request, this.run.info.definition === undefined);
    // Members that are set later are listed too, since adding one to an object allocates.
    return new Promise((resolve) =>
      this.add({
        kind: 'step',
        entry,
        request,
        scope,
        attempts: noAttempts(request, this.time),
        resolve,
        open: undefined,
        retryAt: undefined,
        queuedAt: undefined,
      }),
    );
  }

  recordUndo(id: string, undo: RecordedUndo | undefined, restore: (recorded: RecordedUndo) => void): void {
    if (!undo) return;
    const recorded = this.hooks.recordedUndo?.(id);
    if (recorded) restore(recorded);
    this.unrecorded.push({ t: 'undo-input', id, step: undo.step, input: undo.input, isUnsure: undo.isUnsure });
  }

  sleep(id: string, duration: number, scope: Scope, isForDate?: boolean): Promise<boolean> {
    const until = Object.hasOwn(this.deadlines, id) ? this.deadlines[id]! : this.time + duration;
    delete this.deadlines[id];
    return new Promise((resolve) => {
      this.add({
        kind: 'timer',
        entry: { t: 'timer', id, duration, until, isForDate },
        resolve: (fired) => (forget(), resolve(fired)),
      });
      const forget = scope.onCancel(() => {
        if (!this.mayAct()) return;
        this.operations.delete(id);
        this.unrecorded.push({ t: 'timer-stopped', id });
        resolve(false);
      });
    });
  }

  child(request: ChildRequest, scope: Scope): Promise<Ending> {
    const entry = childEntry(request);
    return new Promise((resolve) => this.add({ kind: 'child', entry, request, scope, resolve }));
  }

  lookUp(id: string, lookup: Lookup): Promise<Json> {
    return new Promise((resolve) => this.add({ kind: 'question', entry: { t: 'question', id }, lookup, resolve }));
  }

  until(holds: () => boolean): Promise<void> {
    return new Promise((resolve) => this.mayAct() && this.conditions.push({ holds, resolve }));
  }

  changed(name: string): boolean {
    const applies = this.hooks.changed(name);
    if (applies) this.unrecorded.push({ t: 'change', name });
    return applies;
  }

  recordedLock(): string | undefined {
    return this.hooks.recordedLock?.();
  }

  note(note: Note): void {
    if (this.mayAct()) this.unrecorded.push({ t: 'note', note });
  }

  shouldRestart(): boolean {
    return this.hooks.shouldRestart();
  }

  storeSegment(undos: Undo[]): Json {
    this.unrecorded.push({ t: 'segment', undos });
    return { row: this.hooks.row(), last: undos.at(-1)!.order };
  }

  restart(state: RunState): Promise<never> {
    if (this.mayAct()) this.stop = { kind: 'restart', state };
    return NEVER();
  }

  bug(error: unknown): Promise<never> {
    if (this.mayAct()) this.stop = { kind: 'bug', error };
    return NEVER();
  }

  close(ending: Ending, state: RunState): void {
    if (this.mayAct()) this.stop = { kind: 'close', ending, state };
  }
}

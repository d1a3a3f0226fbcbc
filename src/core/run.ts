import { answersForParent } from './answers.ts';
import { joinKey, keepKeys, keyName, leaveUnsentKeys } from './business-key.ts';
import { type EngineChange, EngineChanges } from './changes.ts';
import { endInheritedChildren, epochsForParent } from './child.ts';
import { toRunPayload } from './exact-data.ts';
import { Cancelled, Failure } from './failure.ts';
import type { Host } from './host.ts';
import { Inbox } from './inbox.ts';
import { Incidents } from './incidents.ts';
import type { Json } from './json.ts';
import { epochAt, fractionOf, type Key, refusalSuffix, type SharedKey } from './keys.ts';
import { passLocks, receiveLockMessage, releaseChildLocks, releaseLocks, releaseRepairedLocks } from './lock.ts';
import { type Message, type NotApplied, notApplied } from './notes.ts';
import { toPayload } from './payload.ts';
import { isWithin, type Place } from './place.ts';
import { cancellation, type Problem } from './problem.ts';
import { recordable } from './recordable.ts';
import { RepairQueue } from './repair-queue.ts';
import type { Repair } from './repair.ts';
import { Scope } from './scope.ts';
import {
  type Ending,
  initialState,
  type RunInfo,
  type RunState,
  type StepUndo,
  type Undo,
  type UndoWork,
} from './state.ts';
import { UndoStack } from './undo-stack.ts';
import { doubtsOf, errorAfter, type RunningUndo, startUnwinding, type UndoFacts, unwind } from './unwind.ts';

export type TaskUndo = Extract<UndoWork, { pointer: string }>;

/** A workflow in either language. */
export interface Program {
  /** Runs from `run.state.program`, or from the beginning. Its steps have all settled when it does. */
  main(run: CoreRun, place: Place): Promise<unknown>;
  /** Runs the `undo` of a workflow file's task: its own, or one that a child handed over. */
  undoTask(run: CoreRun, place: Place, work: TaskUndo, facts: UndoFacts): Promise<void>;
}

/** The query and update handlers of a TypeScript workflow. */
export interface WorkflowHandlers {
  query(name: string, input: Json): Json;
  update(id: string, name: string, input: Json): void;
}

/** How many checkpoints to skip after finding the state too large to restart from. */
const CHECKPOINT_BACKOFF = 1000;

const originOf = ({ instance, type }: Problem) => JSON.stringify([instance, type]);

/** One execution of a workflow: its ending, its cancellation and its repair, the same on every host. */
export class CoreRun {
  readonly undos: UndoStack;
  readonly incidents = new Incidents(this);
  readonly inbox: Inbox;
  handlers: WorkflowHandlers | undefined;
  /** The pointers of the tasks in progress, by activation. Only kept if the run emits lifecycle events for tasks. */
  openTasks: Map<object, string> | undefined;
  /** How many undos are running. */
  undoing = 0;
  /** How many tasks have run since the run last waited for a step or a timer. */
  busyTasks = 0;
  runningUndos: Set<RunningUndo> | undefined;
  /** For each call in doubt, by key seed: the function that computes its undo from an output. */
  undosInDoubt: Map<string, (output: Json) => StepUndo> | undefined;
  /** The business keys whose calls are not known to have succeeded or failed, each with its call's position. */
  joinedKeys: Map<SharedKey, string> | undefined;
  /** What takes an operator's repair of a retry back-off or of a reconciliation, by the id of its timer. */
  repairHandlers: Map<string, (repair: Repair) => void> | undefined;
  /** By position, the errors of undos that failed in scopes cancelled from outside. `Cancelled` cannot carry them. */
  private undoErrorsInScopes: Map<string, Problem[]> | undefined;

  /** For each task and type of error, the key seed of the last call that failed so. A redrive sends that call again. */
  private failedKeys: Map<string, string> | undefined;

  private readonly scope = new Scope();
  /** The scopes of the points of no return in flight. A cancel takes effect only if they fail. */
  private commits: Set<Scope> | undefined;
  private cancelRequested = false;
  /** Set once this execution's history has reached the host's limit. */
  private historyLimitError: Problem | undefined;
  private repairQueue: RepairQueue | undefined;
  private changes: EngineChanges | undefined;
  /** How many `uninterrupted` calls are in progress. Their work is not in the state, so a restart would lose it. */
  private unresumable = 0;
  private checkpointsToSkip = 0;

  constructor(
    readonly host: Host,
    readonly info: RunInfo,
    readonly program: Program,
    readonly state: RunState = initialState(info),
  ) {
    this.undos = new UndoStack(this);
    this.inbox = new Inbox(this);
  }

  /** Starts the workflow, or resumes it from the state. Everything that follows is reported to the host. */
  begin(): void {
    this.runToEnd().catch((error: unknown) => this.host.bug(error));
  }

  deliver(message: Message): void {
    switch (message.kind) {
      case 'cancel':
        if (message.force) this.state.forced = true;
        this.cancelRequested = true;
        return this.applyCancel();
      case 'event':
        return message.published ? this.inbox.addPublished(message.event) : this.inbox.add(message.event);
      case 'lock':
        return receiveLockMessage(this, message);
      case 'update':
        if (this.handlers && !this.state.ending) return this.handlers.update(message.id, message.name, message.input);
        return this.host.note({ kind: 'reply', id: message.id, error: cancellation('the run takes no updates now') });
      default:
        if (this.repairHandlers?.has(message.target)) return this.repairHandlers.get(message.target)!(message);
        // A retry with no target is for a run blocked on a bug. Replaying the code up to here was that retry.
        if (message.target !== '') this.repair(message).catch((error: unknown) => this.host.bug(error));
    }
  }

  /** Whether a repair that is aimed at `id` is for the workflow, and not for a step that its host is retrying. */
  handlesRepair(id: string): boolean {
    return this.repairHandlers?.has(id) || this.state.incidents.some((incident) => incident.id === id);
  }

  /**
   * Stops the run as a cancel would, and fails it with `problem`. Inner scopes leave their undos to the run's final
   * unwinding, since only that can restart the history between undos.
   */
  failOnHistoryLimit(problem: Problem): void {
    this.historyLimitError = problem;
    this.checkpointsToSkip = 0;
    this.applyCancel();
  }

  /** Whether the scope at `position` must leave its undos to the run's final unwinding. */
  defersUndos(position: string): boolean {
    return (
      this.historyLimitError !== undefined && this.scope.cancelled && !this.state.failing && isWithin(position, '')
    );
  }

  /** Blocks the run on a mistake in its workflow file. After a forced cancel, the mistake is an error like any other. */
  blockOn(mistake: Failure): Promise<never> {
    if (!this.state.forced || this.state.committed) return this.host.bug(mistake);
    this.deliver({ kind: 'cancel' });
    throw mistake;
  }

  get repairs(): RepairQueue {
    return (this.repairQueue ??= new RepairQueue(this));
  }

  changed(change: EngineChange): boolean {
    return (this.changes ??= new EngineChanges(this.host)).applies(change);
  }

  noteNotApplied(note: NotApplied): void {
    if (this.changed('note-not-applied')) this.host.note(note);
  }

  keepFailedKey(error: Problem, keySeed: string): void {
    (this.failedKeys ??= new Map()).set(originOf(error), keySeed);
  }

  keepUndoErrors(position: string, errors: Problem[]): void {
    if (errors.length > 0) (this.undoErrorsInScopes ??= new Map()).set(position, errors);
  }

  takeUndoErrors(prefix: string): Problem[] {
    const within = [...(this.undoErrorsInScopes ?? [])].filter(([position]) => isWithin(position, prefix));
    for (const [position] of within) this.undoErrorsInScopes!.delete(position);
    return within.flatMap(([, errors]) => errors);
  }

  keyAt(position: string): Key {
    const { epochs } = this.state;
    const version = `@${epochAt(epochs, position)}${refusalSuffix(epochs, position)}`;
    const around = this.undoAround(position);
    // The undo of a shared effect must have the same keys, whichever run performs it.
    if (around?.undo.key.shared) return { seed: `${around.seed}${position.slice(around.root.length)}${version}` };
    return { seed: `${this.info.nonce}${position}${version}` };
  }

  /** A key that every run of this workflow shares for one business id, until it is undone or refused. */
  businessKey(place: Place, task: string, businessId: string): Promise<Key> {
    const name = keyName(this, task, businessId);
    const around = this.undoAround(place.position);
    if (!around) return joinKey(this, place, name);
    // Inside an undo, the key includes the undone effect's seed: an order that is charged a second time needs a second
    // refund.
    return Promise.resolve({ seed: `${name}:${around.seed}${refusalSuffix(this.state.epochs, place.position)}` });
  }

  undoAround(position: string): RunningUndo | undefined {
    if (!this.runningUndos) return undefined;
    for (const running of this.runningUndos) if (isWithin(position, running.root)) return running;
    return undefined;
  }

  /**
   * Computes the undo of a step in doubt that turned out to give `output`. Null unless this execution made the call.
   */
  undoAfterDoubt(keySeed: string, output: Json): Json {
    try {
      return (this.undosInDoubt?.get(keySeed)?.(output) ?? null) as Json;
    } catch {
      // An operator's output may lack what `with` reads. The incident then asks for the undo by hand.
      return null;
    }
  }

  random(): number {
    return fractionOf(`${this.info.nonce}:random:${this.state.draws++}`);
  }

  /** Keeps the run from restarting during `work`, which may reach a checkpoint before its first `await`. */
  async uninterrupted<Result>(work: () => Promise<Result>): Promise<Result> {
    this.unresumable++;
    try {
      return await work();
    } finally {
      this.unresumable--;
    }
  }

  /**
   * Marks a point at which the run could resume from its state alone. If the host restarts it here, the promise never
   * settles.
   */
  checkpoint(scope: Scope, chance?: { isRare: true }): Promise<never> | undefined {
    if (chance?.isRare) this.checkpointsToSkip = 0;
    if (this.unresumable > 0 || scope.cancelled || !this.host.shouldRestart() || this.checkpointsToSkip-- > 0)
      return undefined;
    try {
      // This only checks the size.
      toPayload(this.state.program, 'the state', () => {});
    } catch {
      this.checkpointsToSkip = CHECKPOINT_BACKOFF;
      return undefined;
    }
    return this.restart();
  }

  restart(): Promise<never> {
    this.undos.seal();
    return this.host.restart(this.state);
  }

  /** Whether the state describes all that the run has to do. */
  get isResumable(): boolean {
    return this.unresumable === 0;
  }

  /** Whether the host must hold the run's work back, since a redrive has left the run without its lock. */
  get isLockedOut(): boolean {
    const { lock, undos, segments } = this.state;
    return lock?.status === 'lost' && !(this.scope.cancelled && undos.length + segments.length === 0);
  }

  /** Whether a point of no return is in flight. */
  get isCommitting(): boolean {
    return Boolean(this.commits?.size);
  }

  /** Runs `body` as the point of no return: its success discards the undos, and refuses any cancel. */
  async commit<Result>(place: Place, task: string, body: (place: Place) => Promise<Result>): Promise<Result> {
    place.scope.throwIfCancelled();
    const scope = place.scope.child();
    (this.commits ??= new Set()).add(scope);
    try {
      const result = await this.uninterrupted(() => body({ ...place, scope, committing: true }));
      keepKeys(this);
      this.undos.discard();
      releaseChildLocks(this, '');
      this.state.committed = true;
      this.incidents.unsuppress('');
      this.host.note({ kind: 'committed', task });
      return result;
    } finally {
      scope.close();
      this.commits.delete(scope);
      this.applyCancel();
    }
  }

  private applyCancel(): void {
    if (!this.cancelRequested && !this.historyLimitError) return;
    if (this.state.committed) {
      if (!this.cancelRequested) return;
      this.cancelRequested = false;
      this.host.note({ kind: 'cancel-refused' });
    } else if (this.commits?.size) for (const scope of this.commits) scope.cancel();
    else this.scope.cancel();
  }

  private async runToEnd(): Promise<void> {
    const ending = (this.state.failing ? undefined : await this.runForward()) ?? (await this.runUndos());
    if (this.repairQueue?.isEmpty === false) await this.host.until(() => this.repairs.isEmpty);
    this.noteUnhandled(ending);
    this.incidents.unsuppress('');
    leaveUnsentKeys(this);
    const { state, info } = this;
    if (info.parent) Object.assign(ending, { epochs: epochsForParent(state), answers: answersForParent(state) });
    else keepKeys(this);
    if (info.undoable) ending.innerKeys = state.innerKeys;
    passLocks(this, ending);
    releaseLocks(this);
    this.undos.discard();
    state.ending = ending;
    state.program = state.failing = state.keptCalls = undefined;
    state.inbox = [];
    state.seenEvents = [];
    state.seenPages = undefined;
    this.host.close(ending, state);
  }

  /** Runs the workflow. Returns the ending if it completes, and otherwise sets `state.failing`. */
  private async runForward(): Promise<Ending | undefined> {
    try {
      const result = await this.program.main(this, { position: '', scope: this.scope });
      this.scope.throwIfCancelled();
      const output = toRunPayload(this.host, result, "the run's output");
      if (!this.info.parent) return { status: 'completed', output };
      return { status: 'completed', output, undos: (await this.undos.handOver()).map((undo) => this.forParent(undo)) };
    } catch (caught) {
      const wasNotRequested = caught instanceof Cancelled && !this.cancelRequested;
      const thrown = wasNotRequested && this.historyLimitError ? Failure.from(this.historyLimitError) : caught;
      if (!(thrown instanceof Failure || thrown instanceof Cancelled)) throw thrown;
      const cancelled = thrown instanceof Cancelled || (this.state.forced && this.scope.cancelled);
      const error = cancelled ? cancellation('the run was cancelled') : recordable(thrown);
      if (this.state.committed) {
        this.incidents.unsuppress('');
        const task = error.instance ?? '';
        const keySeed = this.failedKeys?.get(originOf(error));
        await this.incidents.repaired(this.incidents.open({ kind: 'past-commit', task, keySeed, error, holds: true }));
      }
      this.state.program = undefined;
      this.state.failing = {
        ...startUnwinding(0, error),
        undoErrors: this.takeUndoErrors(''),
        status: cancelled ? 'cancelled' : 'faulted',
      };
      return undefined;
    }
  }

  private async runUndos(): Promise<Ending> {
    const failing = this.state.failing!;
    if (this.state.children) {
      // A forced cancel rebuilt this state, so its incidents have not been reported yet.
      for (const incident of this.incidents.all) this.incidents.report(incident);
      await endInheritedChildren(this, this.state.children);
    }
    const restart = this.historyLimitError && this.checkpoint(new Scope(), { isRare: true });
    if (restart) await restart;
    await unwind(this, { position: '', scope: new Scope() }, failing, true);
    return { status: failing.status, error: errorAfter(failing) };
  }

  private forParent(undo: Undo): Undo {
    if (undo.settle && doubtsOf(this, undo).length > 0) undo.doubted = true;
    if ('step' in undo.work || undo.work.origin) return undo;
    return { ...undo, work: { ...undo.work, origin: { info: this.info, context: this.state.context } } };
  }

  private async repair(message: Repair): Promise<void> {
    await this.repairs.carryOut(message);
    if (!this.repairs.isEmpty) return;
    if (!this.state.ending) return releaseRepairedLocks(this);
    releaseLocks(this);
    this.host.close(this.state.ending, this.state);
  }

  /** Notes the cancel and the events that the run received and never acted on. */
  private noteUnhandled({ status }: Ending): void {
    if (this.cancelRequested && status !== 'cancelled')
      this.noteNotApplied(notApplied({ kind: 'cancel' }, status === 'faulted' ? 'undoing' : 'ended'));
    if (this.state.inbox.length === 0) return;
    const unread = this.state.inbox.flatMap((event) => (Array.isArray(event) ? [] : event));
    const latestOfType = new Map(unread.map((event) => [event.type, event]));
    for (const event of latestOfType.values()) this.noteNotApplied(notApplied({ kind: 'event', event }, 'unread'));
  }
}

import type { ChildRequest, Host, Lookup, StepOutcome, StepRequest } from '../../../core/host.ts';
import type { Json } from '../../../core/json.ts';
import { LOCK_CHANGE } from '../../../core/lock.ts';
import type { Note } from '../../../core/notes.ts';
import type { CoreRun } from '../../../core/run.ts';
import { Scope } from '../../../core/scope.ts';
import type { Ending, RunState, Undo } from '../../../core/state.ts';
import type { Request } from '../../journal/entries.ts';
import { type Requested, RequestMatcher } from '../../replay/matcher.ts';
import { childEntry, stepEntry } from '../../replay/operations.ts';

/** A request that the live host is working on, or was. */
interface StartedRequest {
  /** A function, since a step's input and key change when an operator retries it under a new key. */
  entry(): Request;
  /** Its own scope, since the run that awaits the request may be replaced. */
  scope: Scope;
  deliver?: (result: unknown) => void;
}

/** What a run has been given in this workflow execution, and what it still waits for. */
export interface RunHistory {
  inputs: ({ at: number } & ({ act: (run: CoreRun) => void } | { request: StartedRequest; result: unknown }))[];
  pending: Set<StartedRequest>;
  /** The key of the lock that the run has asked for. */
  lockKey?: string;
}

interface Waiter extends Requested {
  resolve(result: unknown): void;
  /** The earlier run's request that a replay has matched with this one. */
  started?: StartedRequest;
}

interface ReplayState {
  at: number;
  matcher: RequestMatcher<Waiter>;
  /** What to do if the replayed run takes over. */
  deferred: (() => void)[];
  error?: unknown;
}

/** Passes a run's requests on to the live host, and keeps a history from which another run can take over. */
export class RecordingHost implements Host {
  private replaying: ReplayState | undefined;

  constructor(
    private readonly live: Host,
    private readonly history: RunHistory,
  ) {}

  /**
   * Brings `run` to the end of the history without affecting the live host, or throws if it does not fit. `settled`
   * resolves once the run has nothing left to compute.
   */
  async replay(run: CoreRun, settled: () => Promise<void>): Promise<void> {
    const replaying: ReplayState = (this.replaying = { at: 0, matcher: new RequestMatcher(), deferred: [] });
    const match = (started: StartedRequest) => Object.assign(replaying.matcher.match(started.entry()), { started });
    for (const input of this.history.inputs) {
      replaying.at = input.at;
      if ('act' in input) input.act(run);
      else match(input.request).resolve(input.result);
      await settled();
      if ('error' in replaying) throw replaying.error;
    }
    for (const started of this.history.pending) match(started);
  }

  /** Makes the replayed run await the requests in flight, and starts the requests that only this run has made. */
  takeOver(): void {
    const { deferred } = this.replaying!;
    this.replaying = undefined;
    for (const work of deferred) work();
  }

  private whenLive(work: () => void): void {
    if (this.replaying) this.replaying.deferred.push(work);
    else work();
  }

  private request<Result>(
    entry: () => Request,
    scope: Scope,
    start: (own: Scope) => Promise<Result>,
    request?: Requested['request'],
  ): Promise<Result> {
    const { pending, inputs } = this.history;
    return new Promise<unknown>((resolve) => {
      const waiter: Waiter = { entry: entry(), request, resolve };
      this.replaying?.matcher.add(waiter);
      this.whenLive(() => {
        if (waiter.started && !pending.has(waiter.started)) return;
        const started = waiter.started ?? { entry, scope: new Scope() };
        const forget = scope.onCancel(() => started.scope.cancel());
        started.deliver = (result) => (forget(), resolve(result));
        if (waiter.started) return;
        pending.add(started);
        void start(started.scope).then((result) => {
          pending.delete(started);
          inputs.push({ at: this.live.now(), request: started, result });
          started.deliver!(result);
        });
      });
    }) as Promise<Result>;
  }

  now(): number {
    return this.replaying?.at ?? this.live.now();
  }

  step(request: StepRequest, scope: Scope): Promise<StepOutcome> {
    return this.request(
      () => stepEntry(request),
      scope,
      (own) => this.live.step(request, own),
      request,
    );
  }

  /** Only TypeScript workflows have such undos, and only a workflow file can be moved. */
  recordUndo(): void {}

  sleep(id: string, duration: number, scope: Scope): Promise<boolean> {
    const until = this.now() + duration;
    return this.request(
      () => ({ t: 'timer', id, duration, until }),
      scope,
      (own) => this.live.sleep(id, duration, own),
    );
  }

  child(request: ChildRequest, scope: Scope): Promise<Ending> {
    return this.request(
      () => childEntry(request),
      scope,
      (own) => this.live.child(request, own),
      request,
    );
  }

  lookUp(id: string, lookup: Lookup): Promise<Json> {
    return this.request(
      () => ({ t: 'question', id }),
      new Scope(),
      () => this.live.lookUp(id, lookup),
    );
  }

  until(holds: () => boolean): Promise<void> {
    return this.live.until(holds);
  }

  changed(name: string): boolean {
    // A run that has begun without a lock goes on without one.
    return !(this.replaying && name === LOCK_CHANGE) && this.live.changed(name);
  }

  recordedLock(): string | undefined {
    return this.replaying ? this.history.lockKey : this.live.recordedLock();
  }

  note(note: Note): void {
    if (this.replaying) return;
    if (note.kind === 'lock-wanted') this.history.lockKey = note.key;
    this.live.note(note);
  }

  shouldRestart(): boolean {
    return !this.replaying && this.live.shouldRestart();
  }

  storeSegment(undos: Undo[]): Json {
    return this.live.storeSegment(undos);
  }

  restart(state: RunState): Promise<never> {
    return this.live.restart(state);
  }

  bug(error: unknown): Promise<never> {
    if (!this.replaying) return this.live.bug(error);
    this.replaying.error = error;
    return new Promise(() => {});
  }

  close(ending: Ending, state: RunState): void {
    this.whenLive(() => this.live.close(ending, state));
  }
}

import type { ChildRequest, Host, Lookup, StepOutcome, StepRequest } from '../../../core/host.ts';
import type { Json } from '../../../core/json.ts';
import type { Note } from '../../../core/notes.ts';
import type { CoreRun } from '../../../core/run.ts';
import { Scope } from '../../../core/scope.ts';
import { restoreSent } from '../../../core/sent.ts';
import type { Ending, RunState, Undo } from '../../../core/state.ts';

/** Something that the run asked for. It has a scope of its own, since the run that awaits it may be replaced. */
interface Operation {
  id: string;
  what: string;
  scope: Scope;
  request?: StepRequest;
  /** Set until it has ended. */
  deliver?: (result: unknown) => void;
}

/** Something that reached the run. */
type Cue = { at: number } & ({ act: (run: CoreRun) => void } | { operation: Operation; result: unknown });

/** What a run has asked for and been given in this execution. */
export interface Tape {
  operations: Operation[];
  cues: Cue[];
}

interface Rehearsal {
  at: number;
  /** What the earlier run asked for and this one has yet to, by id. */
  unasked: Map<string, Operation[]>;
  awaited: Map<Operation, (result: unknown) => void>;
  /** What to do if this run takes over. */
  later: (() => void)[];
  error?: unknown;
}

const mismatch = (difference: string) => new Error(`the file does not match this run's history: ${difference}`);

/** A host that keeps a tape. With `rehearse`, it first brings its run to the end of another's tape, touching nothing. */
export class TapedHost implements Host {
  private rehearsal: Rehearsal | undefined;

  constructor(
    private readonly live: Host,
    readonly tape: Tape = { operations: [], cues: [] },
  ) {}

  /** Throws if `run` does not do as the tape says. `pause` resolves once it has nothing left to compute. */
  async rehearse(run: CoreRun, pause: () => Promise<void>): Promise<void> {
    const rehearsal: Rehearsal = (this.rehearsal = { at: 0, unasked: new Map(), awaited: new Map(), later: [] });
    const { unasked, awaited } = rehearsal;
    for (const one of this.tape.operations) unasked.set(one.id, [...(unasked.get(one.id) ?? []), one]);
    const missed = ({ id, what }: Operation) => mismatch(`it no longer has ${what} at ${id}`);
    for (const cue of this.tape.cues) {
      rehearsal.at = cue.at;
      if ('act' in cue) cue.act(run);
      else if (awaited.has(cue.operation)) awaited.get(cue.operation)!(cue.result);
      else throw missed(cue.operation);
      await pause();
      if ('error' in rehearsal) throw rehearsal.error;
    }
    const [left] = [...unasked.values()].flat();
    if (left) throw missed(left);
  }

  /** Has the rehearsed run await what is in flight, and start what only it has asked for. */
  takeOver(): void {
    const { later } = this.rehearsal!;
    this.rehearsal = undefined;
    for (const work of later) work();
  }

  private whenLive(work: () => void): void {
    if (this.rehearsal) this.rehearsal.later.push(work);
    else work();
  }

  private operate<Result>(
    id: string,
    what: string,
    scope: Scope,
    start: (own: Scope) => Promise<Result>,
    request?: StepRequest,
  ) {
    const { rehearsal, tape } = this;
    const known = rehearsal?.unasked.get(id)?.shift();
    if (known && known.what !== what) return this.bug(mismatch(`it has ${what} at ${id}, not ${known.what}`));
    if (request && known?.request) restoreSent(request, known.request);
    const operation = known ?? { id, what, scope: new Scope(), request };
    return new Promise<unknown>((resolve) => {
      rehearsal?.awaited.set(operation, resolve);
      this.whenLive(() => {
        if (known && !known.deliver) return;
        const forget = scope.onCancel(() => operation.scope.cancel());
        operation.deliver = (result) => (forget(), resolve(result));
        if (known) return;
        tape.operations.push(operation);
        void start(operation.scope).then((result) => {
          tape.cues.push({ at: this.live.now(), operation, result });
          operation.deliver!(result);
          operation.deliver = undefined;
        });
      });
    }) as Promise<Result>;
  }

  now(): number {
    return this.rehearsal?.at ?? this.live.now();
  }

  step(request: StepRequest, scope: Scope): Promise<StepOutcome> {
    return this.operate(request.id, `the step ${request.step}`, scope, (own) => this.live.step(request, own), request);
  }

  /** Only TypeScript has such undos, and only a file is moved. */
  recordUndo(): void {}

  sleep(id: string, milliseconds: number, scope: Scope): Promise<boolean> {
    return this.operate(id, 'a timer', scope, (own) => this.live.sleep(id, milliseconds, own));
  }

  child(request: ChildRequest, scope: Scope): Promise<Ending> {
    return this.operate(request.id, `the child ${request.workflow}`, scope, (own) => this.live.child(request, own));
  }

  lookUp(id: string, question: Lookup): Promise<Json> {
    return this.operate(id, 'a look-up', new Scope(), () => this.live.lookUp(id, question));
  }

  until(holds: () => boolean): Promise<void> {
    return this.live.until(holds);
  }

  changed(name: string): boolean {
    return this.live.changed(name);
  }

  note(note: Note): void {
    if (!this.rehearsal) this.live.note(note);
  }

  shouldRestart(): boolean {
    return !this.rehearsal && this.live.shouldRestart();
  }

  storeSegment(undos: Undo[]): Json {
    return this.live.storeSegment(undos);
  }

  restart(state: RunState): Promise<never> {
    return this.live.restart(state);
  }

  bug(error: unknown): Promise<never> {
    if (!this.rehearsal) return this.live.bug(error);
    this.rehearsal.error = error;
    return new Promise(() => {});
  }

  close(ending: Ending, state: RunState): void {
    this.whenLive(() => this.live.close(ending, state));
  }
}

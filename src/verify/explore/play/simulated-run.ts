import type { Json } from '../../../core/json.ts';
import type { LockChange } from '../../../core/lock-rules.ts';
import type { Note } from '../../../core/notes.ts';
import type { Ending, RunInfo, RunState, Undo } from '../../../core/state.ts';
import { IN_PROCESS } from '../../../hosts/embedded/containment/container.ts';
import { describeBug } from '../../../hosts/journal/bugs.ts';
import type { Input } from '../../../hosts/journal/entries.ts';
import { Execution } from '../../../hosts/replay/execution.ts';
import type { Operation } from '../../../hosts/replay/operations.ts';
import type { Outline } from '../read/outline.ts';
import type { Facts } from './facts.ts';
import type { Shared } from './shared.ts';
import type { Side } from './side-by-side.ts';

type Timeless<Each> = Each extends unknown ? Omit<Each, 'at'> : never;

/** Nothing is stored, so no history is ever too long or written by older code. */
const NO_JOURNAL = { changed: () => true, shouldRestart: () => false, row: () => 0, onBugBetweenInputs() {} };

class ObservedExecution extends Execution {
  onNote: ((note: Note, site?: string) => void) | undefined;
  findsSites = false;
  segments: Undo[][] = [];

  override storeSegment(undos: Undo[]): Json {
    return this.segments.push(undos) - 1;
  }

  override note(note: Note): void {
    const site = this.findsSites && note.kind === 'task' ? describeBug(new Error()).error.instance : undefined;
    if (!this.stop) this.onNote?.(note, site);
  }
}

/** What a run shares with its children. */
export interface RunEnvironment {
  readonly now: number;
  readonly findsSites: boolean;
  readonly shared: Shared;
  readonly side: Side | undefined;
  readonly segments: Undo[][];
  /** The run that a position was made in. */
  ownerOf(position: string): SimulatedRun;
  record(facts: Facts, run: SimulatedRun, outline: Outline): void;
}

/** The real core of one run, with no storage beneath it. The world decides what it is told next. */
export class SimulatedRun {
  execution!: ObservedExecution;
  /** Whether it has been told of a cancel, and whether its parent has been told of its end. */
  readonly told = { cancel: false, ending: false };
  /** The key of the lock that it has asked for. */
  lockKey = '';
  private readonly lockChanges: LockChange[][] = [];
  private readonly undos = new Map<string, Undo>();
  /** The workflow whose undo is running. */
  private undoing: Outline | undefined;

  constructor(
    private readonly world: RunEnvironment,
    readonly outline: Outline,
    readonly info: RunInfo,
    /** Makes this run's positions unique among all runs. A parent puts the same prefix on the undos that it is handed. */
    readonly prefix = '',
    readonly parent?: { run: SimulatedRun; operation: Extract<Operation, { kind: 'child' }> },
  ) {}

  get state(): RunState {
    return this.execution.run.state;
  }

  get ending(): Ending | undefined {
    return this.state.ending;
  }

  /** This run or one around it has passed its point of no return. */
  get isCommitted(): boolean {
    return !!this.state.committed || !!this.parent?.run.isCommitted;
  }

  begin(state?: RunState): Promise<void> {
    const { workflow } = this.outline;
    this.execution = new ObservedExecution(IN_PROCESS, this.info, workflow.program, state, NO_JOURNAL);
    this.execution.onNote = (note, site) => this.noted(note, site);
    this.execution.findsSites = this.world.findsSites && !workflow.pinned;
    this.execution.segments = this.world.segments;
    return this.tell({ t: 'begin' });
  }

  async tell(input: Timeless<Input>): Promise<void> {
    await this.execution.handle(Object.assign(input, { at: this.world.now }));
    this.execution.unrecorded.length = this.execution.unstarted.length = 0;
    this.rememberUndos();
    if (this.lockChanges.length > 0) await this.changeLocks();
  }

  outlineFor(inUndo = false): Outline {
    return (inUndo && this.undoing) || this.outline;
  }

  record(facts: Facts, inUndo = false): void {
    this.world.record(facts, this, this.outlineFor(inUndo));
  }

  private async changeLocks(): Promise<void> {
    const { side, shared } = this.world;
    for (const changes of this.lockChanges.splice(0)) {
      const asks = changes.some(({ action }) => action === 'acquire');
      if (asks) await side?.awaitTurn('lock', this.info.id);
      shared.locks.change(changes);
      if (asks && !shared.locks.hasAnswer(this.info.id))
        this.record({ kind: 'lock', key: this.lockKey, status: 'waiting' });
    }
  }

  /** An undo has left the stack by the time that a note says it is running. */
  private rememberUndos(): void {
    const { undos } = this.state;
    const known = undos.findLastIndex((undo) => this.undos.get(undo.position) === undo);
    for (const undo of undos.slice(known + 1)) this.undos.set(undo.position, undo);
  }

  private noted(note: Note, site: string | undefined): void {
    this.rememberUndos();
    if (note.kind === 'undoing') this.undoing = this.world.ownerOf(this.prefix + note.position).outline;
    if (note.kind === 'key') this.world.shared.businessKeys.change(note.change);
    if (note.kind === 'locks-released') this.lockChanges.push(note.changes);
    if (note.kind === 'lock-wanted') {
      this.lockKey = note.key;
      this.lockChanges.push([note.request]);
    }
    const inUndo = this.execution.run.undoing > 0;
    const undo = note.kind === 'undoing' ? this.undos.get(note.position) : undefined;
    this.record({ kind: 'note', note, inUndo, undo, site }, inUndo);
  }
}

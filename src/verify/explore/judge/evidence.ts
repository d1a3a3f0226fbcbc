import type { Json } from '../../../core/json.ts';
import { countOf } from '../play/choices.ts';
import { StateReader } from '../play/state-reader.ts';
import type { Played } from '../play/trace.ts';
import type { Outline } from '../read/outline.ts';
import { usualEffectsIn } from './second-calls.ts';
import type { UndoRun } from './undos.ts';

/** A table with an entry for each task of each workflow. */
class ByTask<Value> {
  private readonly entries = new Map<Outline, Map<string, Value>>();

  get tasks(): string[] {
    return [...this.entries.values()].flatMap((byTask) => [...byTask.keys()]);
  }

  get(outline: Outline, task: string): Value | undefined {
    return this.entries.get(outline)?.get(task);
  }

  set(outline: Outline, task: string, value: Value): void {
    this.entries.set(outline, (this.entries.get(outline) ?? new Map<string, Value>()).set(task, value));
  }
}

/** What all the schedules so far have shown together. */
export class Evidence {
  readonly outlines = new Set<Outline>();
  /** The fewest faults in any schedule that started the task. */
  readonly reached = new ByTask<number>();
  /** The handlers that were reached, by the pointer of the `try` and the handler's index. */
  readonly handled = new ByTask<true>();
  /** The undos that have run to their end with the output of their task. */
  readonly undoWorked = new ByTask<true>();
  /** What an undo's step was sent when there was an output, keyed by the undone task and the step's task. */
  readonly sentWithOutput = new ByTask<{ input: Json; output: Json }>();
  /** The most effects that a run has had by one step, in a schedule in which no step failed. */
  readonly usualEffects = new ByTask<number>();
  /** There are fakes, but no `state` to compare. */
  lacksState = false;
  /** Whether a part of their `state` cannot be read, as the first schedule left it. */
  hidesState: boolean | undefined;
  readonly unknownChildren = new Set<string>();
  readonly faked = new Set<string>();
  hasCompleted = false;
  hasSamples = false;
  isMadeUp = false;
  isThinned = false;
  hasPolls = false;
  isCut = false;
  invariant = { checked: 0, skipped: 0 };

  add(played: Played, undos: UndoRun[], faults: number): void {
    const { end, trace, runs, choices, fakes, isMadeUp } = played;
    for (const { outline } of runs) this.outlines.add(outline);
    this.hasCompleted ||= runs[0]!.ending?.status === 'completed';
    for (const name of Object.keys(fakes?.steps ?? {})) this.faked.add(name);
    this.hasSamples ||= countOf(choices.taken, 'sample') > 0;
    this.isMadeUp ||= isMadeUp;
    this.isCut ||= end === 'cut';
    this.isThinned ||= choices.thinned;
    this.hasPolls ||= choices.hasPolls;
    this.lacksState ||= fakes !== undefined && fakes.state === undefined;
    this.hidesState ??= !StateReader.canRead(fakes?.state);
    for (const happening of trace) {
      if (happening.kind === 'child-ended' && happening.isUnknown) this.unknownChildren.add(happening.workflow);
      if (happening.kind !== 'note') continue;
      const { note, outline } = happening;
      if (note.kind === 'task' && faults < (this.reached.get(outline, note.task) ?? Infinity))
        this.reached.set(outline, note.task, faults);
      if (note.kind === 'caught' || note.kind === 'retry')
        this.handled.set(outline, `${note.task}#${note.handler}`, true);
    }
    for (const { attempt, callee, count } of usualEffectsIn(played))
      if (count > (this.usualEffects.get(attempt.outline, callee) ?? 1))
        this.usualEffects.set(attempt.outline, callee, count);
    for (const { outline, task, output = null, error, attempts, isOver } of undos) {
      if (output === null) continue;
      if (isOver && !error) this.undoWorked.set(outline, task, true);
      for (const { request } of attempts)
        this.sentWithOutput.set(outline, `${task}\n${request.task}`, { input: request.input, output });
    }
  }
}

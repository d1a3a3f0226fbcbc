import type { Json } from '../../../core/json.ts';
import { isWithin } from '../../../core/place.ts';
import type { Problem } from '../../../core/problem.ts';
import type { Undo } from '../../../core/state.ts';
import type { SimulatedRun } from '../play/simulated-run.ts';
import type { Happening, Of } from '../play/trace.ts';
import type { Outline } from '../read/outline.ts';

/** One execution of an undo. */
export interface UndoRun {
  run: SimulatedRun;
  outline: Outline;
  task: string;
  /** The position, with the run's prefix. */
  position: string;
  /** Its index in the trace. */
  at: number;
  undo: Undo | undefined;
  /** Null if the task gave none, and undefined if that is not known. */
  output: Json | undefined;
  attempts: Of<'attempt'>[];
  /** Some step of it succeeded, or it emitted an event, or it left the effect to another run that holds it. */
  acted: boolean;
  isOver: boolean;
  /** Why it failed for good. */
  error: Problem | undefined;
}

/** The position of an undo's step starts with how often it was undone before. */
const UNDO_MARK = /^\^\d+\.\d+/;

export function undosIn(trace: Happening[]): UndoRun[] {
  const undos: UndoRun[] = [];
  const running = new Set<UndoRun>();
  const around = (run: SimulatedRun, position: string) =>
    [...running].filter((undo) => undo.run === run && isWithin(run.prefix + position, undo.position)).at(-1);
  const finish = (undo: UndoRun | undefined, error?: Problem) =>
    undo && running.delete(Object.assign(undo, { isOver: true, error }));

  for (const [at, happening] of trace.entries()) {
    const { run, outline } = happening;
    if (happening.kind === 'attempt' && happening.request.undoing) {
      const undo = around(run, happening.request.id.replace(UNDO_MARK, ''));
      undo?.attempts.push(happening);
      if (undo && happening.served && !happening.served.error) undo.acted = true;
    }
    if (happening.kind !== 'note') continue;
    const { note, undo } = happening;
    if (note.kind === 'undoing' || note.kind === 'undo-skipped') {
      const isSkipped = note.kind === 'undo-skipped';
      const position = run.prefix + note.position;
      undos.push({
        run,
        outline,
        task: note.task,
        position,
        at,
        undo,
        output: undo?.output,
        attempts: [],
        acted: isSkipped,
        isOver: isSkipped,
        error: undefined,
      });
      if (!isSkipped) running.add(undos.at(-1)!);
    } else if (note.kind === 'undone') finish(around(run, note.position));
    else if (note.kind === 'incident' && note.incident.kind === 'failed-undo')
      finish(around(run, note.incident.undo.position), note.incident.error);
    else if (note.kind === 'emit') for (const one of running) one.acted ||= isWithin(note.task, `${one.task}/undo`);
  }
  return undos;
}

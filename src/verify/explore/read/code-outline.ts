import type { LoadedWorkflow } from '../../../hosts/backend.ts';
import type { Happening } from '../play/trace.ts';
import { readCode } from './code-calls.ts';
import { errorsNamedIn, excusedLines, type Outline } from './outline.ts';

/** What has failed, or been cut short by a deadline. */
function failedIn(happening: Happening): string[] {
  if (happening.kind === 'timer') return happening.id.endsWith(':timeout') ? happening.interrupts : [];
  const failed = happening.kind === 'outcome' && happening.outcome.status === 'failed' && !happening.request.undoing;
  return failed ? [happening.request.task] : [];
}

/** Only the workflow's own function is read. What it does through others is still played. */
export function outlineOfCode(workflow: LoadedWorkflow, file?: string, fileText = ''): Outline {
  const { isInFile, text, calls, exits } = readCode(workflow, fileText);
  const callsOf = (name: string) => calls.filter((call) => call.name === name);
  const steps = [...new Set(calls.filter(({ isStep }) => isStep).map(({ name }) => name))];
  const errors = errorsNamedIn(text);
  const excused = excusedLines(isInFile ? fileText : '');

  /** The `try` that guards every call of this name, if its `catch` returns. */
  function endingGuard(name: string) {
    const [guard, ...others] = new Set(callsOf(name).map((call) => call.guard));
    return guard && others.length === 0 && exits.has(guard) ? guard : undefined;
  }

  function earlyEnd(trace: Happening[]): ReturnType<Outline['earlyEnd']> {
    const since = exits.size > 0 ? trace.findLast((happening) => failedIn(happening).some(endingGuard)) : undefined;
    if (!since) return undefined;
    const task = failedIn(since).find(endingGuard)!;
    const guard = endingGuard(task)!;
    const handling = calls.filter(({ around }) => around.includes(guard.handler!) || around.includes(guard.finalizer!));
    const later = trace
      .slice(trace.indexOf(since) + 1)
      .flatMap((next) => (next.kind === 'note' && next.note.kind === 'task' && !next.inUndo ? [next.note.task] : []));
    if (!later.every((name) => handling.some((call) => call.name === name))) return undefined;
    // With nothing after the `try`, a `catch` that calls a step or replaces a reading is a fallback.
    const isFallback = later.length > 0 || (since.kind === 'outcome' && !since.isEffect);
    return isFallback && !exits.get(guard)!.skipsCode ? undefined : { handler: { task, key: ['catch'] }, since };
  }

  return {
    workflow,
    text,
    tasks: steps,
    excused: new Set(steps.filter((name) => callsOf(name).every(({ line }) => excused.has(line)))),
    handlers: [],
    definitionOf: () => undefined,
    errorsAround: () => errors,
    eventsFor: (type) => [{ type }],
    earlyEnd,
    locate({ task, key }, near = 0) {
      if (!isInFile) return {};
      const exit = key?.[0] === 'catch' ? exits.get(endingGuard(task)!) : undefined;
      const [nearest] = callsOf(task).sort((one, other) => Math.abs(one.line - near) - Math.abs(other.line - near));
      const line = (exit ?? nearest)?.line;
      if (line !== undefined || near > 0) return line === undefined ? {} : { file, line };
      // An undo is named in its step's options.
      const index = fileText.search(
        task === '/' ? `\\b${workflow.name.replace(/\W/g, '.')}\\s*=` : `['"]${task.replace(/\W/g, '.')}['"]`,
      );
      return { file, line: fileText.slice(0, Math.max(0, index)).split('\n').length };
    },
  };
}

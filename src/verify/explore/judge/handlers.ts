import { stringifyJson } from '../../../core/json-text.ts';
import { standardName } from '../../../core/problem.ts';
import type { HandlerOutline, Outline } from '../read/outline.ts';
import type { Evidence } from './evidence.ts';
import { type Candidate, gap, nameOf } from './candidate.ts';

/** Whether the handler filters for errors that come from data or settings, which no injected fault causes. */
function mayComeFromData({ filter: { type, status } }: HandlerOutline): boolean {
  if (type === undefined) return status === undefined || [400, 413].includes(status);
  return !['timeout', 'communication', undefined].includes(standardName(type));
}

/** Why the search may have missed a way to the handler, if it may have. */
function doubtAbout(
  handler: HandlerOutline,
  outline: Outline,
  { reached }: Evidence,
  faults: number,
): string | undefined {
  const body = handler.body.filter((task) => outline.tasks.includes(task));
  const hasRoom = (task: string) => (reached.get(outline, task) ?? Infinity) < faults;
  // The type of a raised error may be an expression, and a child may raise anything.
  const hasOwnErrors = (task: string) => {
    const { raise, run } = outline.definitionOf(task)!;
    return run !== undefined || (raise !== undefined && !/^\{"error":\{(?!.*\$\{)/.test(stringifyJson(raise)));
  };
  const earlier = outline.handlers.filter(({ task, index }) => task === handler.task && index < handler.index);
  if (earlier.some(({ filter, isConditional }) => !isConditional && Object.keys(filter).length === 0)) return undefined;
  if (handler.isConditional) return 'no error that was tried meets its condition: give `failures`';
  if (!body.every(hasRoom) || body.some(hasOwnErrors)) return 'more faults or other data may lead there';
  return mayComeFromData(handler) ? 'other data may lead there' : undefined;
}

/**
 * Finds handlers that no schedule reached. `faults` is the bound that was searched in full. A `try` that never started
 * is reported as unreached instead.
 */
export function judgeHandlers(evidence: Evidence, faults: number): Candidate[] {
  return [...evidence.outlines].flatMap((outline) =>
    outline.handlers.flatMap((handler): Candidate[] => {
      const { task, index } = handler;
      if (evidence.handled.get(outline, `${task}#${index}`) || evidence.reached.get(outline, task) === undefined)
        return [];
      const message = `no schedule reaches ${handler.key!.length > 1 ? `handler ${index + 1}` : 'the handler'} of ${nameOf(task)}`;
      const doubt = doubtAbout(handler, outline, evidence, faults);
      if (doubt) return [{ ...gap(outline, task, `${message}; ${doubt}`), spot: handler }];
      const fix =
        'No error of the body gets this far and matches it. Correct its filter, move it ahead of a wider one, or remove it.';
      return [{ rule: 'handler-unreached', outline, task, spot: handler, message, fix }];
    }),
  );
}

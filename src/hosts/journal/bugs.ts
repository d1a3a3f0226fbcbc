import { Failure, messageOf } from '../../core/failure.ts';
import type { Problem } from '../../core/problem.ts';
import { LONGEST_TEXT, recordable } from '../../core/recordable.ts';
import { suggestion } from '../../core/suggest.ts';
import { isProcessStep, NOT_ALLOWED } from '../../steps/connectors/process/gate.ts';
import { ReplayMismatch } from '../replay/matcher.ts';
import { whereIn, withoutOurFrames } from './stacks.ts';

/** Processes kept dying while they ran this run's code, so the code is no longer run. */
export class CrashLoop extends Error {
  override readonly name = 'CrashLoop';

  constructor(workflow: string, times: number) {
    super(
      `a process hung or died ${times} times while it ran this run's code in the workflow ${workflow}, which probably loops for ever or runs out of memory: deploy corrected code, or retry the run`,
    );
  }
}

/** The type of an error that the engine raises about the code. Its stack has only the engine's frames, and is dropped. */
const typeOfFinding = (thrown: unknown) =>
  thrown instanceof ReplayMismatch ? 'replay-mismatch' : thrown instanceof CrashLoop ? 'crash-loop' : undefined;

export const missing = (kind: 'step' | 'workflow', name: string, known: Iterable<string>): Error =>
  new Error(
    kind === 'step' && isProcessStep(name)
      ? NOT_ALLOWED
      : `there is no ${kind} ${JSON.stringify(name)}${suggestion(name, known)}`,
  );

/** The error that blocks a run, in the form that the journal records. */
export function describeBug(thrown: unknown): { error: Problem; stack?: string } {
  if (thrown instanceof Failure) return { error: recordable(thrown) };
  const finding = typeOfFinding(thrown);
  const stack = thrown instanceof Error && !finding ? thrown.stack && withoutOurFrames(thrown.stack) : undefined;
  const instance = stack && whereIn(stack);
  const error: Problem = {
    type: `urn:unwind:error:${finding ?? 'bug'}`,
    status: 500,
    title: thrown instanceof Error ? thrown.name : 'Error',
    detail: messageOf(thrown).slice(0, LONGEST_TEXT),
    ...(instance && { instance }),
  };
  return { error, stack: stack?.slice(0, LONGEST_TEXT) };
}

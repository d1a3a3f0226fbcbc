import { Failure, messageOf } from '../../../core/failure.ts';
import type { Problem } from '../../../core/problem.ts';
import { recordable } from '../../../core/recordable.ts';
import { suggestion } from '../../../core/suggest.ts';
import type { HostSetup } from '../../backend.ts';
import type { Operation } from './execution.ts';
import { ReplayMismatch } from './replay.ts';

const LONGEST_TEXT = 10_000;

/** The first frame of a stack that is in the user's code. */
function whereIn(stack: string): string | undefined {
  const ours = new URL('../../..', import.meta.url).pathname;
  const places = Array.from(
    stack.matchAll(/^\s+at (?:.*? \()?(?:async )?(?:file:\/\/)?(.+?:\d+:\d+)\)?$/gm),
    ([, place]) => place!,
  );
  return places.find(
    (place) => !place.startsWith('node:') && !place.startsWith(ours) && !place.includes('node_modules'),
  );
}

/** What blocks a run, as it is recorded: why, and where. */
export function describeBug(thrown: unknown): { error: Problem; stack?: string } {
  if (thrown instanceof Failure) return { error: recordable(thrown) };
  const isMismatch = thrown instanceof ReplayMismatch;
  const stack = thrown instanceof Error && !isMismatch ? thrown.stack?.slice(0, LONGEST_TEXT) : undefined;
  const instance = stack && whereIn(stack);
  const error: Problem = {
    type: `urn:unwind:error:${isMismatch ? 'replay-mismatch' : 'bug'}`,
    status: 500,
    title: thrown instanceof Error ? thrown.name : 'Error',
    detail: messageOf(thrown).slice(0, LONGEST_TEXT),
    ...(instance && { instance }),
  };
  return { error, stack };
}

/** An error if the workflow asks for a step or a child that this process does not have. */
export function findMissing(
  operations: Iterable<Operation>,
  { steps, workflows }: Pick<HostSetup, 'steps' | 'workflows'>,
): Error | undefined {
  const missing = (kind: string, name: string, known: Iterable<string>) =>
    new Error(`there is no ${kind} ${JSON.stringify(name)}${suggestion(name, known)}`);
  for (const { entry } of operations) {
    if (entry.t === 'step' && !steps.find(entry.step)) return missing('step', entry.step, steps.names);
    if (entry.t === 'child' && !workflows.has(entry.workflow))
      return missing('workflow', entry.workflow, workflows.keys());
  }
  return undefined;
}

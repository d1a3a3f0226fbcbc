import type { TryStatement } from '@babel/types';
import type { Exit } from '../../lint/code/exits.ts';
import { contains, functionOf } from '../../lint/code/follow.ts';
import { around } from '../../lint/code/syntax.ts';
import type { Facts } from '../play/facts.ts';
import type { CallSite, ReadCode } from './code-calls.ts';
import type { EarlyEnd, Outline } from './outline.ts';

/** What has failed, or been cut short by a deadline. */
function failedIn(happening: Facts): string[] {
  if (happening.kind === 'timer') return happening.id.endsWith(':timeout') ? happening.interrupts : [];
  if (happening.kind === 'child-ended') return happening.ending.status === 'faulted' ? [happening.workflow] : [];
  const failed = happening.kind === 'outcome' && happening.outcome.status === 'failed' && !happening.request.undoing;
  return failed ? [happening.request.task] : [];
}

/** The `try`s that may have caught a failure of this name, if each has a `catch` that returns. */
function endingGuards(calls: CallSite[], exits: Map<TryStatement, Exit>, name: string): TryStatement[] {
  // The run has completed, so the call that failed was not one that nothing catches.
  const guards = calls.filter((call) => call.name === name && call.mayBeCaught).map(({ guard }) => guard);
  return guards.every((guard) => guard && exits.has(guard)) ? (guards as TryStatement[]) : [];
}

/** Finds the `catch` that returned, from the last failure and from what was called after it. */
export function earlyEndOf(
  { calls, sources }: ReadCode,
  exits: Map<TryStatement, Exit>,
  excused: Outline['excused'],
  trace: Facts[],
): EarlyEnd | undefined {
  if (exits.size === 0) return undefined;
  const isGuarded = (name: string) => endingGuards(calls, exits, name).length > 0;
  const since = trace.findLast((happening) => failedIn(happening).some(isGuarded));
  if (!since) return undefined;
  const task = failedIn(since).find(isGuarded)!;
  const after = trace.slice(trace.indexOf(since) + 1);
  const later = after.flatMap((next) =>
    next.kind === 'note' && next.note.kind === 'task' && !next.inUndo ? [next.note.task] : [],
  );
  const guard = endingGuards(calls, exits, task).find((one) => {
    const { handler, finalizer } = one;
    const handling = calls.filter(({ site }) =>
      around(site).some(({ node }) => node === handler || node === finalizer),
    );
    // After a helper's `catch`, its callers may still make calls that are no work.
    const { first } = exits.get(one)!.site;
    const following = calls.filter(
      ({ site }) => site.first > first && !contains(functionOf(exits.get(one)!.site)!, site),
    );
    return later.every((name) => [...handling, ...following].some((call) => call.name === name));
  });
  if (!guard) return undefined;

  const { skipsCode, site } = exits.get(guard)!;
  const isWork = (one: Facts) =>
    one.kind === 'child-ended' ||
    (one.kind === 'outcome' && one.isEffect && !one.request.undoing && !excused.has(one.request.task));
  // With no code after the `try`, nothing was skipped if the failed step had no effect, or if the `catch` did other
  // work.
  const isOptional = since.kind === 'outcome' && !isWork(since);
  if (!skipsCode && (isOptional || after.some(isWork))) return undefined;
  return { handler: { task, file: sources.of(site.node).file, line: site.node.loc!.start.line }, since };
}

import { defaultStatus, outlineOf, chainOf, type Problem, shortType, standardName } from '../core/problem.ts';
import { type Cause, type RunView, taskName } from './run-view.ts';

/** An error as far as it tells one cause from another. A retry that an earlier release recorded has only its type. */
export type CausingError = Pick<Problem, 'type' | 'cause'> & { status?: number };

/**
 * What tells errors of one type apart: the status of a standard type, which every HTTP error has, and the types and
 * statuses of its causes. Text is left out, since it is private and often differs from run to run.
 */
function reasonsFor({ type, status = defaultStatus(type), cause }: CausingError): string[] {
  const own = standardName(type) && status !== defaultStatus(type) ? [String(status)] : [];
  const causes = chainOf(outlineOf({ type, status, cause })).slice(1);
  return [...own, ...causes.map((one) => `${shortType(one.type)} ${one.status}`)];
}

export const causeId = (kind: Cause['kind'], task: string, error: CausingError = { type: '' }): string =>
  JSON.stringify([kind, taskName(task), shortType(error.type), ...reasonsFor(error)]);

export function readCause(id: string): Cause {
  const [kind, task, errorType] = JSON.parse(id) as [Cause['kind'], string, string];
  return { kind, task, errorType };
}

/** The error that a cause's id stands for, such as `communication, 403, AccountFrozen 403`. */
export const errorNameIn = (id: string): string => (JSON.parse(id) as string[]).slice(2).join(', ');

/** The bug, or the incidents and pending steps, that give a run this cause. A bug has no id. */
export function troublesWith({ bug, incidents, pending }: RunView, cause: string): { id?: string; error: Problem }[] {
  if (bug && causeId('bug', bug.error.instance ?? '', bug.error) === cause) return [{ error: bug.error }];
  const steps = pending.flatMap(({ id, task, lastError: error, wholeBody, reconciler }) => {
    const isCause = (kind: Cause['kind']) =>
      // On Temporal, a list has only the first error of these two, so a later one of that type counts too.
      wholeBody || reconciler
        ? cause.startsWith(causeId(kind, task, { type: error!.type }).slice(0, -1))
        : cause === causeId(kind, task, error);
    return error && (isCause('retrying') || isCause('repairing')) ? [{ id, error }] : [];
  });
  return [...incidents.filter(({ kind, task, error }) => causeId(kind, task, error) === cause), ...steps];
}

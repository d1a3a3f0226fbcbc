import { type Problem, shortType } from '../core/problem.ts';
import { type Cause, taskName } from './run-view.ts';

interface Trouble {
  bug?: Problem;
  /** Those that an operator is shown. */
  incidents: { kind: Cause['kind']; task: string; error: Problem; holds?: boolean }[];
  /** The step that has been failing for longest. */
  failing?: { task: string; error: Pick<Problem, 'type'> };
  /** The run has ended, and a repair is still undoing. */
  isRepairing?: boolean;
}

export const causeId = (kind: Cause['kind'], task: string, errorType: string): string =>
  JSON.stringify([kind, taskName(task), shortType(errorType)]);

export function readCause(id: string): Cause {
  const [kind, task, errorType] = JSON.parse(id) as [Cause['kind'], string, string];
  return { kind, task, errorType };
}

/** The id of a run's cause. A run has one at a time, and repairing it brings up the next. */
export function causeOf({ bug, incidents, failing, isRepairing }: Trouble): string | undefined {
  if (bug) return causeId('bug', bug.instance ?? '', bug.type);
  const incident = incidents.find(({ holds }) => holds) ?? incidents[0];
  if (incident) return causeId(incident.kind, incident.task, incident.error.type);
  if (isRepairing) return causeId('repairing', failing?.task ?? '', failing?.error.type ?? '');
  return failing && causeId('retrying', failing.task, failing.error.type);
}

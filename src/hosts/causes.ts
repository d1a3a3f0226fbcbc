import { shortType } from '../core/problem.ts';
import { type Cause, taskName } from './run-view.ts';

export const causeId = (kind: Cause['kind'], task: string, errorType: string): string =>
  JSON.stringify([kind, taskName(task), shortType(errorType)]);

export function readCause(id: string): Cause {
  const [kind, task, errorType] = JSON.parse(id) as [Cause['kind'], string, string];
  return { kind, task, errorType };
}
